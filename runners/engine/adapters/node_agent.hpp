// The node agent stands in for `bench` where a launcher such as srun has started part of a job out
// of its reach. The hook restarts that part's Python under the agent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

// Runs the command in the sandbox that the launch's tasks on this machine share, ends it when
// `bench` hangs up, and returns its exit status.
int run_node_agent(std::vector<std::string> words, const std::optional<Sandbox>& sandbox);

}  // namespace trainbench::inline engine
