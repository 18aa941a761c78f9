// Records steps with LibTorch's profiler, for bench to read as it would a user's trace.
#pragma once

#include "runners/suite/suite.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench {

// Builds the case afresh and traces whole periods of it, or nothing if none fits in `most_steps`.
// The file has no name, so nothing stays behind however this process ends.
Descriptor trace_case(const Case& c, std::int64_t most_steps);

// Returns the path by which another process can open such a file.
std::string path_to(const Descriptor& file);

}  // namespace trainbench
