// Finds the straggler: the rank that the others wait for.
#pragma once

#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline schema {

struct Lag {
  const Rank* late;     // This rank waits least.
  const Rank* typical;  // This rank has the median wait.
  double seconds;       // The others wait this long in each step.
};

// Returns nothing if the wait is under `least_share` of a step. The result points into `ranks`.
std::optional<Lag> lag_among(const std::vector<Rank>& ranks, double least_share = 0.1);

}  // namespace trainbench::inline schema
