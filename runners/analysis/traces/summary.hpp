#pragma once

#include "runners/analysis/traces/recording.hpp"
#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline analysis {

// Returns the mean step of a recording. One without step marks counts as a single step.
Profile profile_of(const Recording& recording);

}  // namespace trainbench::inline analysis
