// Which changes make a script faster, and by how much: a request in, a record with a tuning out.
//
// Every lever gets one launch beside the plain script, and those that might help get a few more.
// The winners are then added to each other, best first. The luckiest of many trials looks better
// than it is, so the figure for the combination comes from launches that played no part in its
// choice.
#pragma once

#include "runners/engine/run/request.hpp"
#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

struct TuneRequest {
  std::shared_ptr<const Script> script;
  TargetSet target;
  std::int64_t steps = 0;
  std::vector<std::string> levers;       // empty to let the explanation choose
  double threshold = default_threshold;  // the smallest gain that is worth an edit
  Seconds budget{};
};

// Throws InputError, or Interrupted.
Record tune(const TuneRequest& request, const ProgressSink& sink = {});

}  // namespace trainbench::inline engine
