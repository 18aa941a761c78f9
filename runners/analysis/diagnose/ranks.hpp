// Jobs with several ranks. The one at fault is the one that waits least in collectives.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Timed launches resolve a lag of this share of a step. A profile or a trace needs twice as much.
inline constexpr double noticeable_lag = 0.05;

std::optional<Finding> straggler(const std::vector<Rank>& ranks, double least_share);

// Names the rank that the others now wait for, if there is one.
std::vector<std::string> rank_difference(const std::vector<Rank>& before,
                                         const std::vector<Rank>& after);

}  // namespace trainbench::inline analysis
