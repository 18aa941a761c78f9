// The statistical rules that turn launches into a Decision.
//
// A paired case is a sequential test, with a look after every launch pair. The estimate is the log
// of new over old, and its error includes the scatter of the turns and the variance between
// launches (analysis/stats/launches.hpp). A false pass and a false alarm are not equally easy to
// make, so they get different tests.
//
// A pass needs the top of the confidence interval below the threshold. One pair is enough for that.
// It rests on the assumed variance between launches, and the threshold is the room for that to be
// wrong.
//
// A failure needs the estimate beyond the threshold and the interval above 1, and then it has to be
// confirmed without that assumption. The launches' own scatter must show the slowdown, by a plain t
// test, which takes at least two pairs. A run has a 1% chance of a false alarm to spend. Each case
// gets an equal share (Bonferroni), and spreads it over its looks, most on the third. Two pairs
// give that test one degree of freedom, so it seldom succeeds there. They do confirm a slowdown
// that is seventy times the variation between launches, if they agree as closely as expected.
//
// Anything else is near the threshold or too noisy, and asks for more turns or another pair.
// tests/analysis/gate/rule_test.cpp holds the rule to its error rates, on seeded and on recorded
// noise.
#pragma once

#include <optional>
#include <span>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/analysis/stats/launches.hpp"
#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

inline constexpr double default_threshold = 0.05;

inline constexpr std::size_t fewest_pairs = 2;  // A failure takes this many.
inline constexpr std::size_t usual_pairs = 4;   // The default budget never cuts these.
inline constexpr std::size_t most_pairs = 32;

struct Rule {
  double threshold = default_threshold;
  std::size_t cases = 1;  // This many cases share the run's 1% chance of a false alarm.
  double drift = 0;       // Drift applies only to stored evidence.
  Noise noise;
};

struct TestResult {
  Decision decision = Decision::inconclusive;
  double ratio = 1;
  std::optional<double> low;
  std::optional<double> high;
  std::optional<double> resolution;  // Stored evidence could catch no smaller slowdown than this.
  std::optional<double> launches_needed;  // An inconclusive paired test estimates this total.
  bool unconfirmed = false;               // It shows a failure, in too few launches to stand.
};

// `pairs` must not be empty.
TestResult judge_paired(const Pairs& pairs, const Rule& rule);

// Returns whether a paired case should be launched again.
bool undecided(const Pairs& pairs, const Rule& rule);

// Returns whether more turns of the last pair, which is still live, could bring a verdict closer.
bool needs_turns(const Pairs& pairs, const Rule& rule);

// Returns whether launches disagree by more than their turns explain, enough to delay a verdict.
bool launches_disagree(const Pairs& pairs, const Noise& noise);

// Returns the launches of a long series that a run starting at `first` would take.
Pairs taken_from(const Pairs& series, std::size_t first, const Rule& rule);

// Takes one log time for each launch of each side. The sides were measured in different runs.
TestResult judge_stored(std::span<const double> after, std::span<const double> before,
                        const Rule& rule);
// Applies the same rule to an estimate of log(new / old).
TestResult judge_stored(const Estimate& estimate, const Rule& rule);

// Judges two values that have no error estimate, by the larger of the threshold and the drift.
TestResult judge_lone(double log_ratio, const Rule& rule);

// Returns whether an undecided ratio is too bad to let through: beyond the threshold and the drift
// together, and beyond 1.5.
bool is_alarming(double ratio, const Rule& rule);

}  // namespace trainbench::inline analysis
