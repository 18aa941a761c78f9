// Named causes of slowness. Every rule reads the profile and the timings, never a case's name.
#pragma once

#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// A finding needs at least this share of a step. A wait is pure loss, so less of it counts.
inline constexpr double noticeable_share = 0.10;
inline constexpr double noticeable_wait = 0.05;

// Findings are ranked by this.
double weight_of(const Finding& finding);

// Whatever grows comes first, and then the cause whose fix would save most.
std::vector<Finding> find_causes(const CaseResult& result);

}  // namespace trainbench::inline analysis
