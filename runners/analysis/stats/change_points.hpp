// Lasting shifts in a noisy series.
//
// The noise is estimated from neighbouring values, which a shift hardly disturbs. Spikes of one or
// two values are replaced by their neighbours' median. Then the series is cut into the flat
// stretches that fit it best, where each cut has to pay for itself (optimal partitioning).
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace trainbench::inline analysis {

inline constexpr std::size_t shortest_stretch = 3;

struct ChangePoint {
  std::size_t index = 0;  // The index is that of the first value after the shift.
  double shift = 0;
};

std::vector<ChangePoint> find_change_points(std::span<const double> values, double least_shift);

}  // namespace trainbench::inline analysis
