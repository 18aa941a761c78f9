#include "runners/analysis/stats/launches.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace trainbench::inline analysis {
namespace {

using Turns = std::vector<double>;

// The assumed variances count as this many degrees of freedom.
constexpr double weight_of_assumed_turn = 2;
constexpr double weight_of_assumed_launch = 4;
constexpr std::size_t turns_for_blocks = 8;
constexpr std::size_t first_turns = 20;

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// Returns the mean of the middle half, and replaces `logs` with the winsorised residuals that give
// Yuen's standard error.
double centre_robustly(Turns& logs) {
  auto sorted = logs;
  std::ranges::sort(sorted);
  const auto cut = sorted.size() / 4;
  const auto kept = std::span(sorted).subspan(cut, sorted.size() - 2 * cut);
  const double centre = mean_of(kept);
  const double scale = static_cast<double>(sorted.size()) / static_cast<double>(kept.size());
  for (double& log : logs) log = scale * (std::clamp(log, kept.front(), kept.back()) - centre);
  return centre;
}

// Returns the residuals of a ratio of sums. A cost that both sides pay in one turn cancels.
Turns residuals_of_means(const Turns& after, const Turns& before,
                         std::span<const std::int64_t> steps) {
  Turns weights(std::min(after.size(), before.size()), 1);
  std::copy_n(steps.begin(), std::min(steps.size(), weights.size()), weights.begin());
  const auto total = [&](const Turns& side) {
    return std::inner_product(weights.begin(), weights.end(), side.begin(), 0.0);
  };
  const double ours = total(after);
  const double theirs = total(before);
  Turns residuals(weights.size());
  const auto turns = static_cast<double>(weights.size());
  for (std::size_t i = 0; i < residuals.size(); ++i)
    residuals[i] = turns * weights[i] * (after[i] / ours - before[i] / theirs);
  return residuals;
}

std::vector<Turns> without_shared_pattern(std::vector<Turns> launches) {
  const auto turns = launches.front().size();
  const auto other_length = [&](const Turns& launch) { return launch.size() != turns; };
  if (launches.size() < 2 || std::ranges::any_of(launches, other_length)) return launches;
  const auto count = static_cast<double>(launches.size());
  for (std::size_t turn = 0; turn < turns; ++turn) {
    double shared = 0;
    for (const auto& launch : launches) shared += launch[turn] / count;
    for (auto& launch : launches)
      launch[turn] = (launch[turn] - shared) * std::sqrt(count / (count - 1));
  }
  return launches;
}

// The order of the sides is reversed in every other turn. In a block of two turns each has gone
// first once, so whatever going first is worth cancels.
double error_of(const Turns& residuals, double assumed) {
  const std::size_t length = residuals.size() >= turns_for_blocks ? 2 : 1;
  Turns blocks;
  for (std::size_t first = 0; first + length <= residuals.size(); first += length)
    blocks.push_back(mean_of(std::span(residuals).subspan(first, length)));
  const double count = std::max(1.0, static_cast<double>(blocks.size()));
  const double squares = weight_of_assumed_turn * assumed * assumed / static_cast<double>(length) +
                         (count - 1) * std::pow(standard_deviation(blocks), 2);
  return std::sqrt(squares / (weight_of_assumed_turn + count - 1) / count);
}

}  // namespace

// The CPU's values are those of the steadier workloads in tests/analysis/gate/noise. On the H200
// there, copies of a job differ by 0.24 to 0.40%, and so two copies by up to 0.57%. The drift of
// whole launches on a GPU is not measured, so that value is a guess.
Noise usual_noise(std::string_view device_type, bool interleaved) {
  if (device_type == "cpu") return {.turn = 0.05, .launch = interleaved ? 0.015 : 0.05};
  return {.turn = 0.03, .launch = interleaved ? 0.005 : 0.015};
}

Pairs Pairs::part(std::size_t first, std::size_t count) const {
  const auto part_of = [&](const auto& all) {
    const auto some = all.empty() ? std::span(all) : std::span(all).subspan(first, count);
    return std::vector(some.begin(), some.end());
  };
  return {part_of(log_ratios), part_of(residuals), same_steps};
}

Pairs Pairs::slowed_by(double factor) const {
  auto slowed = *this;
  for (double& log_ratio : slowed.log_ratios) log_ratio += std::log(factor);
  return slowed;
}

std::vector<double> log_medians(LaunchSpan launches) {
  std::vector<double> logs;
  for (const auto& launch : launches) logs.push_back(std::log(median(launch)));
  return logs;
}

Pairs pairs_of(const Timings& after, const Timings& before) {
  const auto count = std::min(after.launches.size(), before.launches.size());
  Pairs pairs{.same_steps =
                  std::min(after.turn_seconds.size(), before.turn_seconds.size()) >= count};
  for (std::size_t i = 0; i < count; ++i) {
    const auto& ours = after.launches[i];
    const auto& theirs = before.launches[i];
    Turns logs(std::min(ours.size(), theirs.size()));
    for (std::size_t turn = 0; turn < logs.size(); ++turn)
      logs[turn] = std::log(ours[turn] / theirs[turn]);
    const double paired = centre_robustly(logs);
    pairs.log_ratios.push_back(
        ours.size() == theirs.size() ? paired : std::log(median(ours) / median(theirs)));
    pairs.residuals.push_back(
        pairs.same_steps
            ? residuals_of_means(after.turn_seconds[i], before.turn_seconds[i], after.turn_steps)
            : logs);
  }
  return pairs;
}

Pairs levels_of(const Timings& side) {
  Pairs levels{.log_ratios = log_medians(side.launches)};
  for (auto launch : side.launches) {
    for (double& seconds : launch) seconds = std::log(seconds);
    centre_robustly(launch);
    levels.residuals.push_back(std::move(launch));
  }
  // The turns of a script differ by design, so only their number tells of its noise.
  for (std::size_t i = 0; i < std::min(levels.size(), side.turn_seconds.size()); ++i)
    levels.residuals[i].assign(side.turn_seconds[i].size(), 0);
  return levels;
}

bool is_spread_evenly(const Timings& after, const Timings& before) {
  if (after.turn_seconds.empty() || before.turn_seconds.empty()) return true;
  const auto typical = [&](std::size_t turns) {
    std::vector<Turns> ours(after.turn_seconds.begin(), after.turn_seconds.end());
    for (auto& launch : ours) launch.resize(std::min(launch.size(), turns));
    std::vector<Turns> theirs(before.turn_seconds.begin(), before.turn_seconds.end());
    for (auto& launch : theirs) launch.resize(std::min(launch.size(), turns));
    return median(pairs_of(Timings(LaunchSpan(ours)), Timings(LaunchSpan(theirs))).log_ratios);
  };
  const double enough = 0.6 * median(pairs_of(after, before).log_ratios);
  return typical(after.turn_seconds.front().size()) > enough && typical(first_turns) > enough;
}

std::vector<double> turn_errors(const Pairs& pairs, const Noise& noise) {
  std::vector<double> errors(pairs.size(), noise.turn);
  if (pairs.residuals.empty()) return errors;
  std::ranges::transform(
      pairs.same_steps ? without_shared_pattern(pairs.residuals) : pairs.residuals, errors.begin(),
      [&](const Turns& residuals) { return error_of(residuals, noise.turn); });
  return errors;
}

double expected_deviation(const Pairs& pairs, const Noise& noise) {
  return std::hypot(median(turn_errors(pairs, noise)), noise.launch);
}

double launch_deviation(const Pairs& pairs, const Noise& noise) {
  const double variance = std::pow(trimmed_mean(pairs.log_ratios).standard_error, 2) *
                          static_cast<double>(pairs.size());
  return std::sqrt(std::max(0.0, variance - std::pow(median(turn_errors(pairs, noise)), 2)));
}

Estimate moderated_mean(const Pairs& pairs, const Noise& noise) {
  const auto seen = trimmed_mean(pairs.log_ratios);
  const double expected = expected_deviation(pairs, noise) / std::sqrt(pairs.size());
  const double degrees = weight_of_assumed_launch + seen.degrees_of_freedom;
  const double squares = weight_of_assumed_launch * std::pow(expected, 2) +
                         seen.degrees_of_freedom * std::pow(seen.standard_error, 2);
  return {.centre = seen.centre,
          .standard_error = std::sqrt(squares / degrees),
          .degrees_of_freedom = degrees};
}

bool is_informative(double centre, double margin) {
  return margin <= std::max(std::numbers::ln2, std::abs(centre) / 2);
}

}  // namespace trainbench::inline analysis
