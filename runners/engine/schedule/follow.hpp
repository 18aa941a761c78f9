// Follows a script through its job in one launch of its own, for `explain` and `tune`.
#pragma once

#include "runners/engine/schedule/side.hpp"

namespace trainbench::inline engine {

// Sets the job of `result` with its lines, and its `job_steps`. The launch lasts a few seconds,
// unless the job's end or its first evaluation or checkpoint is in sight. A launch that fails only
// leaves a warning. No other launch should be live.
void follow_job(Side& side, Measurement& result);

}  // namespace trainbench::inline engine
