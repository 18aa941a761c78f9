// Finds the levers that make a script faster, for `bench tune`.
//
// Every lever gets one launch beside the plain script, and those that might help get a few more.
// The winners are then combined, best first. The best of many trials looks better than it is
// (selection bias), so the combination's speed-up comes from launches that played no part in its
// choice.
#pragma once

#include "runners/engine/run/request.hpp"
#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

struct TuneRequest {
  std::shared_ptr<const Script> script;
  TargetSet target_set;
  std::int64_t steps = 0;
  std::vector<std::string> levers;       // If it is empty, the findings choose.
  double threshold = default_threshold;  // A smaller gain is not worth an edit.
  Seconds budget{};
};

// Throws InputError or Interrupted.
Record tune(const TuneRequest& request, const ProgressSink& sink = {});

}  // namespace trainbench::inline engine
