#pragma once

#include "runners/engine/run/request.hpp"
#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

struct ProfiledScript {
  CaseResult result;
  Handshake handshake;
  std::vector<std::string> loaded;  // The script loaded these files of code.
};

// Launches the script once, and profiles it from its first step on. If a step outlasts `patience`,
// what was seen by then is the result. On a device, a second launch records a trace. If
// `follows`, a last one follows the job beyond its steps.
ProfiledScript profile_script(const Script& script, std::int64_t steps, Seconds patience,
                              const ProgressSink& sink = {}, bool follows = false);

}  // namespace trainbench::inline engine
