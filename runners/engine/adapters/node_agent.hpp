// Stands in for `bench` where a launcher such as srun has started part of a job out of its reach.
// The hook puts it before the Python that it finds itself in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

// Runs the command under protection, ends it when `bench` hangs up, and returns its exit status.
int run_node_agent(std::vector<std::string> words, const std::optional<Sandbox>& sandbox);

}  // namespace trainbench::inline engine
