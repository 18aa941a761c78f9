#include "runners/analysis/stats/change_points.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "runners/analysis/stats/estimate.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t spike_window = 5;
constexpr std::size_t longest_landing = 8;
constexpr double least_noise = 1e-3;

double noise_of(std::span<const double> values) {
  std::vector<double> steps;
  for (std::size_t i = 1; i < values.size(); ++i)
    steps.push_back(std::abs(values[i] - values[i - 1]));
  constexpr double median_of_normal_deviation = 0.6745;
  return std::max(least_noise, median(steps) / median_of_normal_deviation / std::numbers::sqrt2);
}

std::vector<double> without_spikes(std::span<const double> values, double noise) {
  std::vector<double> calm(values.begin(), values.end());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto first = std::min(i - std::min(i, spike_window / 2), values.size() - spike_window);
    const auto window = values.subspan(first, spike_window);
    const double usual = median({window.begin(), window.end()});
    if (std::abs(values[i] - usual) > 3 * noise) calm[i] = usual;
  }
  return calm;
}

// Returns the start of each stretch and the end of the last. A stretch costs its squared error.
std::vector<std::size_t> best_cuts(const std::vector<double>& values, double penalty) {
  const auto n = values.size();
  std::vector<double> sums(n + 1);
  for (std::size_t i = 0; i < n; ++i) sums[i + 1] = sums[i] + values[i] - values[0];
  std::vector<double> cost(n + 1, std::numeric_limits<double>::infinity());
  std::vector<std::size_t> start(n + 1);
  cost[0] = 0;
  for (std::size_t end = shortest_stretch; end <= n; ++end) {
    for (std::size_t from = 0; from + shortest_stretch <= end; ++from) {
      // The sum of squares is the same for every partition, so it is left out.
      const double sum = sums[end] - sums[from];
      const double total = cost[from] + penalty - sum * sum / static_cast<double>(end - from);
      if (total >= cost[end]) continue;
      cost[end] = total;
      start[end] = from;
    }
  }
  std::vector<std::size_t> cuts{n};
  while (cuts.back() > 0) cuts.push_back(start[cuts.back()]);
  std::ranges::reverse(cuts);
  return cuts;
}

}  // namespace

std::vector<ChangePoint> find_change_points(std::span<const double> values, double least_shift) {
  if (values.size() < 2 * shortest_stretch) return {};
  const double noise = noise_of(values);
  const auto calm = without_spikes(values, noise);
  // The second term is for short series, whose noise is itself uncertain.
  const auto count = static_cast<double>(values.size());
  auto cuts = best_cuts(calm, noise * noise * (4 * std::log(count) + 200 / count));
  const auto level = [&](std::size_t stretch) {
    const auto part = std::span(calm).subspan(cuts[stretch], cuts[stretch + 1] - cuts[stretch]);
    return median({part.begin(), part.end()});
  };
  // Several spikes close together survive the filter, but they do not hold one level.
  for (std::size_t i = cuts.size() - 1; i-- > 0 && cuts.size() > 2;) {
    const auto part = values.subspan(cuts[i], cuts[i + 1] - cuts[i]);
    const auto near = [&](double value, double usual) {
      return std::abs(value - usual) <= 3 * noise;
    };
    if (!std::ranges::search_n(part, shortest_stretch, level(i), near).empty()) continue;
    cuts.erase(cuts.begin() + static_cast<std::ptrdiff_t>(std::max<std::size_t>(i, 1)));
  }
  const auto shift = [&](std::size_t cut) { return level(cut) - level(cut - 1); };
  // Noise can put a short plateau into one shift, and leave two halves that are each too small.
  for (std::size_t i = cuts.size() - 2; i > 0; --i) {
    const auto shorter = std::min(cuts[i] - cuts[i - 1], cuts[i + 1] - cuts[i]);
    if (shorter >= longest_landing || std::abs(shift(i)) >= least_shift) continue;
    cuts.erase(cuts.begin() + static_cast<std::ptrdiff_t>(i));
  }
  std::vector<ChangePoint> changes;
  for (std::size_t i = 1; i + 1 < cuts.size(); ++i) {
    if (std::abs(shift(i)) >= least_shift) changes.push_back({cuts[i], shift(i)});
  }
  return changes;
}

}  // namespace trainbench::inline analysis
