#include <algorithm>
#include <cmath>

#include "runners/analysis/gate/comparison_input.hpp"
#include "runners/analysis/gate/equal_data.hpp"
#include "runners/analysis/stats/launches.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

std::string what_would_settle(const ComparisonInput& input, const TestResult& test_result) {
  if (input.imported()) {
    return "the samples vary too much; more repetitions, or more files, would settle it";
  }
  if (test_result.unconfirmed)
    return "it looks slower, and the budget ended before that was confirmed; raise --budget";
  if (!input.paired()) {
    return test_result.resolution
               ? fmt::format(
                     "stored times resolve only {}; paired evidence (--against) would settle it",
                     format_percentage(*test_result.resolution))
               : "one launch gives no interval; run with a larger --budget";
  }
  const auto launches = counted(input.head.launches.size(), "launch", "launches");
  const auto needed = test_result.launches_needed;
  if (needed && *needed <= static_cast<double>(most_pairs)) {
    return fmt::format("undecided after {}; about {} would settle it: raise --budget", launches,
                       *needed);
  }
  return fmt::format("undecided after {}; it needs a quieter machine or a threshold of {}",
                     launches,
                     format_percentage(std::max(test_result.high.value_or(2) - 1, 0.01) + 0.005));
}

// Returns a verdict only if there are no times to compare.
std::optional<Verdict> without_times(const ComparisonInput& input) {
  if (input.paired()) return std::nullopt;
  const auto* const none = "this machine has no baseline with times";
  if (input.reference.launches.empty()) {
    return input.same_machine() ? input.left_open({}, none)
                                : input.verdict({}, Decision::incomparable, none);
  }
  if (input.head.launches.empty())
    return input.verdict({}, Decision::missing, "it had a time and has none");
  if (!input.same_machine()) {
    return input.left_open(
        {}, "the baseline's times are from machine " + input.base_environment.machine);
  }
  const bool alike = (input.head.job.followed && input.reference.job.followed) ||
                     steps_covered(input.head) == steps_covered(input.reference);
  if (!input.imported() && !alike) {
    return input.left_open({},
                           fmt::format("the baseline covers {} steps and this run {}",
                                       steps_covered(input.reference), steps_covered(input.head)));
  }
  return std::nullopt;
}

Estimate imported_time(const Measurement& side) {
  if (side.launches.size() > 1) return trimmed_mean(log_medians(side.launches), 0);
  return from_repetitions(side.launches.front(), side.aggregate);
}

Verdict judge_times(const ComparisonInput& input) {
  auto rule = input.time_rule();
  Verdict verdict{.id = input.head.id,
                  .evidence = input.paired() ? Evidence::paired : Evidence::stored,
                  .before = input.reference.seconds,
                  .after = input.head.seconds};
  TestResult test_result;
  const double data = data_ratio(input.head, input.paired() ? *input.head.base : input.reference);
  if (input.paired()) {
    rule.drift = 0;
    test_result = judge_paired(paired_times(input.head, *input.head.base), rule);
    if (input.head.seconds) verdict.before = *input.head.seconds / test_result.ratio;
  } else if (input.imported()) {
    const auto after = imported_time(input.head);
    const auto before = imported_time(input.reference);
    const auto change = difference(after, before);
    test_result = change.degrees_of_freedom > 0 ? judge_stored(change, rule)
                                                : judge_lone(change.centre, rule);
    verdict.before = std::exp(before.centre);
    verdict.after = std::exp(after.centre);
  } else {
    auto logs = log_medians(input.head.launches);
    for (double& log : logs) log -= std::log(data);
    test_result = judge_stored(logs, log_medians(input.reference.launches), rule);
    if (verdict.before) *verdict.before *= data;
  }
  verdict.decision = test_result.decision;
  verdict.ratio = test_result.ratio;
  verdict.low = test_result.low;
  verdict.high = test_result.high;
  verdict.resolution = test_result.resolution;
  if (verdict.decision == Decision::inconclusive) {
    verdict.alarming = test_result.unconfirmed || is_alarming(test_result.ratio, rule);
    verdict.note = what_would_settle(input, test_result);
  } else if (data != 1) {
    verdict.note = fmt::format("a step holds {} the data, so equal amounts of data are compared",
                               format_ratio(data));
  }
  return verdict;
}

// A whole job may stop a little sooner by chance, as when it has a time limit or stops early.
bool ends_too_soon(const ComparisonInput& input) {
  constexpr std::int64_t many_steps = 100;
  constexpr double least_share = 0.9;
  const bool exact =
      steps_covered(input.head) < many_steps && data_ratio(input.head, input.reference) == 1;
  return has_ended(input.head) &&
         covered_data_ratio(input.head, input.reference) < (exact ? 1 : least_share) &&
         steps_covered(input.head) < steps_covered(input.reference);
}

}  // namespace

Estimate from_repetitions(std::vector<double> values, const std::optional<Aggregate>& aggregate) {
  for (auto& value : values) value = std::log(value);
  auto estimate = trimmed_mean(std::move(values));
  if (aggregate && aggregate->repetitions > 1) {
    estimate.standard_error = aggregate->deviation / std::sqrt(aggregate->repetitions);
    estimate.degrees_of_freedom = static_cast<double>(aggregate->repetitions - 1);
  }
  return estimate;
}

std::optional<Verdict> slowdown_before_failure(const ComparisonInput& input) {
  if (!input.head.base || input.head.base->launches.empty() || !input.head.time_gated)
    return std::nullopt;
  auto rule = input.time_rule();
  rule.noise = usual_noise(device_type(input.environment), !input.head.ran_sequentially);
  const auto test_result = judge_paired(pairs_of(input.head, *input.head.base), rule);
  if (test_result.decision != Decision::regressed && !test_result.unconfirmed) return std::nullopt;
  auto verdict = input.verdict({}, test_result.decision, "it was slower until the old side failed");
  verdict.evidence = Evidence::paired;
  verdict.alarming = test_result.unconfirmed;
  adopt(verdict, test_result, Better::lower);
  return verdict;
}

std::optional<Verdict> judge_time(const ComparisonInput& input) {
  const auto steps = steps_covered(input.head);
  if (ends_too_soon(input)) {
    return input.verdict(
        Metric::presence(), Decision::missing,
        fmt::format("it ended after covering {} of the {} that its reference covers", steps,
                    counted(steps_covered(input.reference), "step")));
  }
  if (!input.head.time_gated && !input.imported()) {
    if (!input.reference.time_gated || !input.same_machine()) return std::nullopt;
    return input.verdict({}, Decision::missing,
                         "its time was gated, and its scale no longer says so");
  }
  if (auto verdict = without_times(input)) return verdict;
  return judge_times(input);
}

}  // namespace trainbench::inline analysis
