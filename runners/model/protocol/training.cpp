#include "runners/model/protocol/training.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace trainbench::inline schema {

std::string divergence_of(const TrainingTrace& training) {
  constexpr std::size_t lasting = 3;  // A job may recover from one bad batch.
  const auto& losses = training.losses;
  auto finite = losses.size();
  while (finite > 0 && !losses[finite - 1]) --finite;
  if (losses.empty() || losses.size() - finite < std::min(lasting, losses.size())) return {};
  return fmt::format(
      "the loss is not finite from step {} on, so these are not the steps of a training run",
      finite + 1);
}

}  // namespace trainbench::inline schema
