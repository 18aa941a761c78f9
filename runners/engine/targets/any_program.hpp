// A Google Benchmark program, or any whole process. runners/engine/adapters makes a worker of it.
#pragma once

#include <memory>

#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

// `own` gives the names, so that a rival's cases are those of the command that it is held to.
std::unique_ptr<Target> any_program(const ScriptLine& line, const ScriptLine& own,
                                    ScriptOptions options);

}  // namespace trainbench::inline engine
