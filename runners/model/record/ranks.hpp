// Which rank the others wait for.
#pragma once

#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline schema {

struct Lag {
  const Rank* late;     // it waits least
  const Rank* typical;  // of the others
  double seconds;       // that they wait for it in a step
};

// Nothing if the wait is under this share of a step. The result points into `ranks`.
std::optional<Lag> lag_among(const std::vector<Rank>& ranks, double least_share = 0.1);

}  // namespace trainbench::inline schema
