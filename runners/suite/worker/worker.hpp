// The two ways to run a worker. Each returns the exit status.
#pragma once

namespace trainbench {

// Answers `bench` on the protocol's descriptors, until it closes them.
int serve();

// Runs as an ordinary Google Benchmark program.
int run_standalone(int argc, char** argv);

}  // namespace trainbench
