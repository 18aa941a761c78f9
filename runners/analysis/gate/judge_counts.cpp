// A count is exact unless launches show otherwise, as they do for a step that skips layers at
// random. Then it is judged by its mean, with an interval.
#include "runners/analysis/gate/judge_counts.hpp"

#include <algorithm>
#include <cmath>

#include "runners/analysis/gate/comparison_input.hpp"
#include "runners/analysis/gate/equal_data.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

using Values = std::vector<double>;

// A count that depends on a coin toss has a chance of 1 in 8 to look exact over four launches.
constexpr std::size_t launches_if_equal = 4;
constexpr std::size_t launches_if_varying = 6;
constexpr double false_alarms_a_count = 0.001;
// A line or two of logging makes this many reads. A read for each sample or weight makes more.
constexpr double few_host_reads = 8;

double mean(const Values& values) { return trimmed_mean(values, 0).centre; }

// A reference from a worker that gave fused layers no FLOPs is held to what it counted.
Values values_like(const Measurement& reference, const Measurement& measurement,
                   const MetricSpec& count) {
  auto values = values_of(measurement, count);
  if (count.count != &Work::flops || reference.work.value().fused_flops) return values;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] -= (i == 0 ? *measurement.work : measurement.recounts[i - 1]).fused_flops.value_or(0);
  return values;
}

Verdict judge_values(Verdict verdict, const Values& after, const Values& before, double allowed) {
  verdict = judge_exact(std::move(verdict), mean(after), mean(before), allowed, Better::lower);
  if (!varies(after) && !varies(before)) return verdict;
  const auto change = difference_of_means(after, before);
  const double margin = change.margin(false_alarms_a_count);
  if (verdict.ratio && *verdict.before > 0) {
    verdict.low = std::max(0.0, *verdict.ratio - margin / *verdict.before);
    verdict.high = *verdict.ratio + margin / *verdict.before;
  }
  if (verdict.decision == Decision::unchanged || std::abs(change.centre) > margin) return verdict;
  const bool always_more = std::ranges::min(after) > std::ranges::max(before);
  verdict.decision = always_more && change.centre > change.margin(0.025) ? Decision::inconclusive
                                                                         : Decision::unchanged;
  verdict.note = "it varies by chance from launch to launch";
  return verdict;
}

std::string range_text(const Measurement& side) {
  const auto [first, steps] = side.counted.value_or(StepRange{});
  return fmt::format("steps {} to {}", first, first + steps - 1);
}

std::string release(const Environment& environment) {
  return environment.libtorch.substr(0, environment.libtorch.find('+'));
}

bool counted_alike(const ComparisonInput& input) {
  return device_type(input.base_environment) == device_type(input.environment) &&
         input.base_environment.worker == input.environment.worker;
}

// Returns why a difference in the counts would say nothing about the code, if there is a reason.
std::string other_conditions(const ComparisonInput& input) {
  const auto& base = input.base_environment;
  if (!counted_alike(input)) {
    return fmt::format("counted by a {} worker on {}", base.worker, device_type(base));
  }
  if (release(base) != release(input.environment)) {
    return fmt::format("counted with LibTorch {}, now {}", base.libtorch,
                       input.environment.libtorch);
  }
  if (input.head.counted != input.reference.counted)
    return fmt::format("counted over {}, now {}", range_text(input.reference),
                       range_text(input.head));
  return {};
}

void excuse_by_time(Verdict& verdict, const MetricSpec& count, const ComparisonInput& input,
                    const Verdict& time) {
  if (time.evidence != Evidence::paired || time.decision == Decision::regressed) return;
  const bool no_slower = time.decision != Decision::inconclusive;
  const double more = *verdict.after - *verdict.before;
  if (count.role == CountRole::compute && no_slower) {
    verdict.note = "more work, but paired timing shows that the case is no slower";
  } else if (count.role == CountRole::stall && steps_covered(input.head) > 0 &&
             more < few_host_reads && !input.gate.policy.names_metric(input.head.id, count.name)) {
    verdict.note = "a few new host reads, as from a log line, and paired timing shows no slowdown";
  } else {
    return;
  }
  verdict.decision = no_slower ? Decision::unchanged : Decision::inconclusive;
  verdict.evidence = Evidence::paired;
}

std::optional<Verdict> judge_count(const MetricSpec& count, const ComparisonInput& input,
                                   const Verdict& time) {
  const Metric metric = count;
  const auto after = values_like(input.reference, input.head, count);
  auto before = values_of(input.reference, count);
  if (count.role == CountRole::memory && (!input.same_machine() || before.front() == 0)) return {};
  if (after.empty() && !input.head.uncounted.empty())
    return input.left_open(metric, input.head.uncounted);
  if (after.empty() || (count.never_zero && mean(after) == 0 && mean(before) > 0)) {
    return input.verdict(metric, Decision::missing,
                         "the reference has this count, and this run has not");
  }
  // Only counts that a replay had to repeat are known to be the reference's own.
  if (const auto* replay = input.replay(); replay != nullptr && count.role != CountRole::memory) {
    std::ranges::copy(values_like(input.reference, *replay, count), std::back_inserter(before));
  }
  // A step that holds more data may do more of everything.
  const double data =
      input.head.job.inputs > 0 ? 1 : std::max(1.0, data_ratio(input.head, input.reference));
  const double threshold = input.gate.policy.threshold(
      input.head.id, count.name, count.role == CountRole::stall ? 0 : input.gate.threshold);
  auto verdict =
      judge_values({.id = input.head.id, .metric = metric, .evidence = Evidence::count}, after,
                   before, std::max((data * (1 + threshold) - 1) * mean(before), count.slack));
  if (verdict.decision == Decision::improved && data_ratio(input.head, input.reference) < 1)
    verdict.decision = Decision::unchanged;
  if (verdict.decision == Decision::unchanged) return verdict;
  if (auto why = other_conditions(input); !why.empty()) {
    verdict.decision = Decision::incomparable;
    verdict.not_compared = time.evidence != Evidence::paired;
    verdict.note = std::move(why);
  } else if (verdict.decision != Decision::improved) {
    excuse_by_time(verdict, count, input, time);
  }
  return verdict;
}

bool counted_enough(const Values& values) {
  return values.size() >= (varies(values) ? launches_if_varying : launches_if_equal);
}

}  // namespace

std::vector<Verdict> judge_counts(const ComparisonInput& input, const Verdict& time) {
  if (!input.reference.work || input.imported() || (!counted_alike(input) && input.paired()))
    return {};
  if (omits(input.head, Omission::counts)) return {};  // The outcome says so.
  std::vector<Verdict> verdicts;
  for (const auto& count : metrics::counts) {
    if (auto verdict = judge_count(count, input, time)) verdicts.push_back(std::move(*verdict));
  }
  return verdicts;
}

bool needs_recount(const Measurement& head, const std::vector<Verdict>& verdicts) {
  bool wanted = false;
  for (const auto& verdict : verdicts) {
    if (!verdict.muted.empty()) continue;
    if (verdict.metric.kind != MetricKind::count) {
      if (verdict.decision == Decision::regressed)
        return false;  // The case fails whatever the counts are.
    } else if (verdict.decision == Decision::regressed ||
               verdict.decision == Decision::inconclusive) {
      wanted |=
          verdict.evidence == Evidence::count && !counted_enough(values_of(head, verdict.metric));
    }
  }
  return wanted;
}

Repetition repetition_of(const Measurement& replay, const Measurement& stored) {
  if (!stored.work || omits(replay, Omission::counts) || !replay.uncounted.empty()) return {};
  if (!replay.work) return {.difference = "it no longer counts its work"};
  if (replay.counted != stored.counted) {
    return {.difference =
                fmt::format("it now covers {}, not {}", range_text(replay), range_text(stored))};
  }
  for (const auto& count : metrics::counts) {
    if (count.role == CountRole::memory) continue;
    const auto after = values_like(stored, replay, count);
    const auto before = values_of(stored, count);
    const double rounding = 1e-6 * mean(before);
    const auto decision = judge_values({}, after, before, rounding).decision;
    const bool repeated = std::ranges::any_of(after, [&](double value) {
      return value >= std::ranges::min(before) - rounding &&
             value <= std::ranges::max(before) + rounding;
    });
    if (repeated) continue;
    if (!counted_enough(after)) return {.needs_recount = true};
    if (decision == Decision::regressed || decision == Decision::improved) {
      return {.difference =
                  fmt::format("it now counts {} {} a step, not {}", format_count(mean(after)),
                              count.name, format_count(mean(before)))};
    }
  }
  return {};
}

}  // namespace trainbench::inline analysis
