// Measures a Google Benchmark program or any whole process, through an adapter in engine/adapters.
#pragma once

#include <memory>

#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

// The case names come from `own`, so that --against-command has the same cases as --command.
std::unique_ptr<Target> any_program(const ScriptLine& line, const ScriptLine& own,
                                    ScriptOptions options);

}  // namespace trainbench::inline engine
