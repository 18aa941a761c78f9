#include "runners/model/record/ranks.hpp"

#include <algorithm>

namespace trainbench::inline schema {

std::optional<Lag> lag_among(const std::vector<Rank>& ranks, double least_share) {
  if (ranks.size() < 2) return std::nullopt;
  std::vector<const Rank*> sorted;
  sorted.reserve(ranks.size());
  for (const auto& rank : ranks) sorted.push_back(&rank);
  std::ranges::stable_sort(sorted, {}, &Rank::communication_seconds);
  const auto* typical = sorted[sorted.size() / 2];
  const double waited = typical->communication_seconds - sorted.front()->communication_seconds;
  if (typical->seconds <= 0 || waited < least_share * typical->seconds) return std::nullopt;
  return Lag{.late = sorted.front(), .typical = typical, .seconds = waited};
}

}  // namespace trainbench::inline schema
