// Runs a command that builds an old commit or makes its environment.
#pragma once

#include "runners/system/process/process.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

// Under a sandbox, only what the command writes in `output` is kept. So `pip install -e .`
// cannot point the user's environment at an old commit. Throws InputError, whose message is the
// end of the command's output, if it fails.
Finished run_build(Command build, std::optional<Sandbox> sandbox,
                   const std::filesystem::path& output);

}  // namespace trainbench::inline engine
