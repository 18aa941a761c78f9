#pragma once

#include "runners/analysis/traces/recording.hpp"
#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline analysis {

// Returns the mean step of a recording. One without step marks counts as a single step.
Profile profile_of(const Recording& recording);

// The device's last work may end well after the last mark, and then more gaps are seen than a step
// has room for. This shortens them alike. A live run has its true step to go by instead.
void fit_idle_time_to_step(Profile& profile);

}  // namespace trainbench::inline analysis
