#include "runners/analysis/gate/rule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace trainbench::inline analysis {
namespace {

constexpr double false_alarms = 0.01;  // All the cases of a run share this probability.
constexpr double false_passes = 0.05;  // Each case has this probability on stored evidence.
constexpr double alarming_ratio = 1.5;
constexpr double beyond_any_launch = 70;  // The unit is the standard deviation between launches.
constexpr double close_agreement = 1.5;   // The unit is the expected standard deviation.
constexpr double rounding = 1e-12;        // A ratio exactly at a limit stays on the passing side.

std::optional<double> finite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

TestResult with_margin(Decision decision, double centre, double margin) {
  if (!is_informative(centre, margin)) return {.decision = decision, .ratio = std::exp(centre)};
  return {.decision = decision,
          .ratio = std::exp(centre),
          .low = std::exp(centre - margin),
          .high = std::exp(centre + margin)};
}

std::optional<Decision> change(double centre, double margin, double threshold) {
  if (std::abs(centre) <= std::max(margin, std::log1p(threshold)) + rounding) return std::nullopt;
  return centre > 0 ? Decision::regressed : Decision::improved;
}

// A look is the test after each pair. Most cases of identical code end at an early look, so those
// get more of the allowed probability of a false pass.
double false_passes_at(std::size_t pairs) {
  return pairs <= fewest_pairs ? 0.05 : pairs <= usual_pairs ? 0.025 : 0.01;
}

// Spreads a case's false-alarm probability over its looks (alpha spending). The looks from the
// fifth to the last share most of their launches. With two tests at each, they give noise about ten
// chances, so the shares add up to one.
double share_of_alarms_at(std::size_t pairs) {
  return pairs == 2 ? 0.1 : pairs == 3 ? 0.45 : pairs == 4 ? 0.2 : 0.025;
}

double alarms_a_case(const Rule& rule) { return false_alarms / static_cast<double>(rule.cases); }

bool is_confirmed(const Pairs& pairs, const Rule& rule) {
  if (pairs.size() < fewest_pairs) return false;
  const double chance = alarms_a_case(rule) * share_of_alarms_at(pairs.size());
  // The trimmed test survives a wild launch, and the plain one has more degrees of freedom.
  const auto seen = trimmed_mean(pairs.log_ratios);
  const auto plain = trimmed_mean(pairs.log_ratios, 0);
  if (seen.centre > seen.margin(chance) || plain.centre > plain.margin(chance)) return true;
  return seen.centre > beyond_any_launch * rule.noise.launch &&
         standard_deviation(pairs.log_ratios) <
             close_agreement * expected_deviation(pairs, rule.noise);
}

Estimate pooled_difference(const Estimate& after, const Estimate& before) {
  const auto count = [](const Estimate& side) { return side.degrees_of_freedom + 1; };
  const auto squares = [&](const Estimate& side) {
    return std::pow(side.standard_error, 2) * count(side) * side.degrees_of_freedom;
  };
  const double degrees = after.degrees_of_freedom + before.degrees_of_freedom;
  const double variance = (squares(after) + squares(before)) / degrees;
  return {.centre = after.centre - before.centre,
          .standard_error = std::sqrt(variance * (1 / count(after) + 1 / count(before))),
          .degrees_of_freedom = degrees};
}

}  // namespace

TestResult judge_paired(const Pairs& pairs, const Rule& rule) {
  const auto estimate = moderated_mean(pairs, rule.noise);
  const double strict = estimate.margin(alarms_a_case(rule));
  const double loose = estimate.margin(false_passes_at(pairs.size()));
  // A gain fails no run, so it need not be confirmed, and a large one need only be clear of 1.
  const bool large_gain = estimate.centre < -std::log(alarming_ratio);
  const double of_a_gain = large_gain ? loose : estimate.margin(false_alarms);
  if (change(estimate.centre, of_a_gain, rule.threshold) == Decision::improved)
    return with_margin(Decision::improved, estimate.centre, of_a_gain);
  const bool slower = change(estimate.centre, strict, rule.threshold) == Decision::regressed;
  if (slower && is_confirmed(pairs, rule))
    return with_margin(Decision::regressed, estimate.centre, strict);
  const double room = std::log1p(rule.threshold) - estimate.centre;
  if (loose < room) return with_margin(Decision::unchanged, estimate.centre, loose);

  // Margins shrink with the square root of the launches, and as t approaches the normal quantile.
  const Estimate later{.standard_error = estimate.standard_error, .degrees_of_freedom = 19};
  const double shrink =
      room > 0
          ? later.margin(false_passes_at(most_pairs)) / room
          : later.margin(alarms_a_case(rule) * share_of_alarms_at(most_pairs)) / estimate.centre;
  const auto launches = static_cast<double>(pairs.size());
  auto test_result = with_margin(Decision::inconclusive, estimate.centre, loose);
  test_result.launches_needed =
      finite(std::max(launches + fewest_pairs, std::ceil(launches * shrink * shrink)));
  test_result.unconfirmed = slower && pairs.size() < usual_pairs;
  return test_result;
}

bool undecided(const Pairs& pairs, const Rule& rule) {
  if (pairs.size() == 0) return true;
  if (pairs.size() >= most_pairs) return false;
  const auto decision = judge_paired(pairs, rule).decision;
  if (decision == Decision::inconclusive) return true;
  const auto estimate = moderated_mean(pairs, rule.noise);
  // A disturbance can shift all the turns of a pair, and so hide a slowdown. A pair that shows
  // signs of one, by a wide scatter or a modest gain, does not pass alone.
  const double room = std::log1p(rule.threshold);
  const bool modest_gain = estimate.centre < -room && estimate.centre > -std::numbers::ln2;
  if (pairs.size() < fewest_pairs && (estimate.standard_error > room || modest_gain)) return true;
  // It is no slower, and may be faster. Its author would like to know which.
  return pairs.size() < usual_pairs && estimate.centre < -room && decision != Decision::improved;
}

// Turns cannot bring the error below the variation between launches, and a slowdown that dwarfs
// the error has nothing to gain from them.
bool needs_turns(const Pairs& pairs, const Rule& rule) {
  const double error = turn_errors(pairs, rule.noise).back();
  return error > std::max(rule.noise.launch / 2, pairs.log_ratios.back() / 20) &&
         undecided(pairs, rule);
}

bool launches_disagree(const Pairs& pairs, const Noise& noise) {
  return pairs.size() > usual_pairs &&
         standard_deviation(pairs.log_ratios) > 2 * expected_deviation(pairs, noise);
}

Pairs taken_from(const Pairs& series, std::size_t first, const Rule& rule) {
  std::size_t count = 0;
  while (first + count < series.size() && undecided(series.part(first, count), rule)) ++count;
  return series.part(first, count);
}

TestResult judge_stored(std::span<const double> after, std::span<const double> before,
                        const Rule& rule) {
  // Untrimmed: with six launches a side, trimming would cost two of five degrees of freedom.
  const auto now = trimmed_mean({after.begin(), after.end()}, 0);
  const auto then = trimmed_mean({before.begin(), before.end()}, 0);
  // A baseline may hold too few launches to estimate its own variance, so the two are pooled.
  const bool pooled = before.size() < usual_pairs && after.size() >= fewest_pairs;
  const auto seen =
      judge_stored(pooled ? pooled_difference(now, then) : difference(now, then), rule);
  if (after.size() >= usual_pairs || seen.decision == Decision::regressed) return seen;
  // This run has too few launches. An assumed variance gives the interval, and cannot fail it.
  const auto assuming = [&](std::span<const double> logs) {
    return moderated_mean({.log_ratios = {logs.begin(), logs.end()}},
                          {.turn = 0, .launch = rule.noise.launch});
  };
  auto test_result = judge_stored(difference(assuming(after), assuming(before)), rule);
  test_result.unconfirmed = test_result.decision == Decision::regressed;
  if (test_result.unconfirmed) test_result.decision = Decision::inconclusive;
  return test_result;
}

TestResult judge_stored(const Estimate& estimate, const Rule& rule) {
  const double drift = std::log1p(rule.drift);
  const double margin = estimate.margin(alarms_a_case(rule)) + drift;
  const double smallest = std::max(margin, std::log1p(rule.threshold));
  const auto changed = change(estimate.centre, margin, rule.threshold);
  // The margin allows for every case of the run, which a large gain need not do: it fails nothing.
  const double loose = estimate.margin(false_passes) + drift;
  if (!changed && change(estimate.centre, loose, alarming_ratio - 1) == Decision::improved)
    return with_margin(Decision::improved, estimate.centre, loose);
  // Wide margins make `smallest` large, and a large estimate is not "unchanged" for being below it.
  const bool below = estimate.centre + estimate.margin(false_passes) < smallest + rounding &&
                     estimate.centre <= std::log1p(rule.threshold + rule.drift) + rounding;
  auto test_result =
      with_margin(changed.value_or(below ? Decision::unchanged : Decision::inconclusive),
                  estimate.centre, margin);
  test_result.resolution = finite(std::expm1(smallest));
  return test_result;
}

TestResult judge_lone(double log_ratio, const Rule& rule) {
  return {
      .decision =
          change(log_ratio, std::log1p(rule.drift), rule.threshold).value_or(Decision::unchanged),
      .ratio = std::exp(log_ratio)};
}

bool is_alarming(double ratio, const Rule& rule) {
  return ratio > std::max(alarming_ratio, 1 + rule.threshold + rule.drift);
}

}  // namespace trainbench::inline analysis
