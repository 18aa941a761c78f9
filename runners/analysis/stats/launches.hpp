// Turns and launches to an estimate of one ratio.
//
// The two sides of a launch pair take short turns, so whatever the machine does meanwhile cancels.
// Two kinds of noise remain. Turns scatter, and more turns average that away. Each process also
// keeps an offset of its own, from its memory layout or its choice of kernels, and only more
// launches average that away. In logarithms, the variance of one pair's ratio is therefore
//
//     (variance of a turn) / turns + (variance of a launch).
//
// A run rarely has enough turns or launches to measure either term well. So each starts from an
// assumed value, which counts as a few observations, and the run's own data then outweigh it. This
// is the moderated t test. It gives a single pair an honest interval, and it never takes the
// variance between launches for zero because two of them happened to agree.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runners/analysis/stats/estimate.hpp"

namespace trainbench::inline analysis {

using LaunchSpan = std::span<const std::vector<double>>;

// The standard deviations that a log ratio is assumed to have until a run shows its own.
struct Noise {
  double turn = 0.05;
  double launch = 0.015;

  // A calibration sees minutes and may meet a quiet spell, so it can at most halve the assumption.
  [[nodiscard]] Noise calibrated(double deviation) const {
    return {.turn = turn, .launch = std::max(launch / 2, deviation)};
  }
};

// Sides that are not `interleaved` ran one after the other, so the machine's drift is noise too.
Noise usual_noise(std::string_view device_type, bool interleaved);

// What pairs of launches say about one ratio.
struct Pairs {
  std::vector<double> log_ratios;
  // Each launch lists how far each pair of turns lay from its log ratio. The list may be empty.
  std::vector<std::vector<double>> residuals;
  // Every launch covers the same steps, so a residual that all of them share is a cost of those
  // steps, such as a checkpoint, and is no noise.
  bool same_steps = false;

  [[nodiscard]] std::size_t size() const { return log_ratios.size(); }
  [[nodiscard]] Pairs part(std::size_t first, std::size_t count) const;
  [[nodiscard]] Pairs slowed_by(double factor) const;
};

// A view of one side's seconds a step, by launch and then by turn.
struct Timings {
  // A measurement converts by itself, so that this folder need not know the type.
  Timings(const auto& side)  // NOLINT(google-explicit-constructor)
      : launches(side.launches), turn_seconds(side.turn_seconds), turn_steps(side.turn_steps) {}
  explicit Timings(LaunchSpan turns) : launches(turns) {}

  LaunchSpan launches;
  // Where a launch is one value, such as the mean of a script's steps, these are its turns.
  LaunchSpan turn_seconds;
  std::span<const std::int64_t> turn_steps;  // It is empty if all turns are equally long.
};

std::vector<double> log_medians(LaunchSpan launches);

// Launches pair up by their index, and those with no partner are left out. A launch of like turns
// counts by the mean of their middle half, so that a burst of other work does not move it.
Pairs pairs_of(const Timings& after, const Timings& before);
// Returns the logarithms of one side's own times, in the same form.
Pairs levels_of(const Timings& side);

// Returns whether the typical turn shows most of a slowdown, from the start. If not, it lies in a
// few steps or in late ones.
bool is_spread_evenly(const Timings& after, const Timings& before);

// Returns the standard error that each launch has from its turns alone.
std::vector<double> turn_errors(const Pairs& pairs, const Noise& noise);
// Returns the standard deviation that one launch's log ratio is expected to have.
double expected_deviation(const Pairs& pairs, const Noise& noise);
// Returns the standard deviation between launches beyond what turns explain. It needs many pairs.
double launch_deviation(const Pairs& pairs, const Noise& noise);

// Estimates the log ratio, with both kinds of noise in its error. `pairs` must not be empty.
Estimate moderated_mean(const Pairs& pairs, const Noise& noise);

// Returns whether a confidence interval is narrow enough to show. Both arguments are logarithms.
bool is_informative(double centre, double margin);

}  // namespace trainbench::inline analysis
