// Judges measured metrics, such as throughput. They move with a batch size or a cold disk, so they
// are always compared, but fail a run only where a policy rule asks for that.
#include <algorithm>
#include <cmath>

#include "runners/analysis/gate/comparison_input.hpp"

namespace trainbench::inline analysis {
namespace {

using Values = std::vector<double>;

Values logs_towards_worse(const MetricSpec& spec, const Measurement& side) {
  auto values = values_of(side, spec);
  std::erase_if(values, [](double value) { return value <= 0; });
  for (auto& value : values)
    value = spec.better == Better::lower ? std::log(value) : -std::log(value);
  return values;
}

TestResult judge_logs(Values after, const Values& before, bool paired, const Rule& rule) {
  if (!paired || after.size() != before.size()) return judge_stored(after, before, rule);
  std::ranges::transform(after, before, after.begin(), std::minus{});
  return judge_paired({.log_ratios = after}, rule);
}

std::optional<Verdict> judge_spec(const MetricSpec& spec, const ComparisonInput& input) {
  const Metric metric = spec;
  const auto& base = input.paired() ? *input.head.base : input.reference;
  const auto after = logs_towards_worse(spec, input.head);
  const auto before = logs_towards_worse(spec, base);
  if (spec.traced && (before.empty() || after.empty())) {
    if (device_type(input.environment) == "cpu") return std::nullopt;
    return input.left_open(metric, "it needs a trace of each side's device");
  }
  if (before.empty()) {
    if (after.empty()) return std::nullopt;
    return input.left_open(metric, "the reference does not hold this metric; save a new baseline");
  }
  if (after.empty() && omits(input.head, Omission::counts))
    return input.left_open(metric, omissions_text(input.head));
  if (after.empty())
    return input.verdict(metric, Decision::missing,
                         "the reference has this metric, and this run has not");
  if (!input.paired() && !input.same_machine())
    return input.left_open(metric,
                           "the baseline's is from machine " + input.base_environment.machine);
  auto rule = input.time_rule();
  rule.threshold = input.gate.policy.threshold(input.head.id, spec.name, input.gate.threshold);
  if (!spec.drifts) rule.drift = 0;
  rule.noise.launch = std::max(rule.noise.launch, spec.deviation);
  if (input.paired()) rule.drift = 0;
  // A trace covers many steps of the device's own clock, so one of each side decides.
  const auto test_result = spec.traced ? judge_lone(after.back() - before.back(), rule)
                                       : judge_logs(after, before, input.paired(), rule);
  auto verdict = input.verdict(metric, test_result.decision);
  verdict.evidence = input.paired() ? Evidence::paired : Evidence::stored;
  verdict.before = value_of(base, metric);
  verdict.after = value_of(input.head, metric);
  adopt(verdict, test_result, spec.better);
  verdict.alarming = test_result.decision == Decision::inconclusive &&
                     (test_result.unconfirmed || is_alarming(test_result.ratio, rule));
  return verdict;
}

}  // namespace

std::vector<Verdict> judge_measured(const ComparisonInput& input) {
  std::vector<Verdict> verdicts;
  for (const auto& spec : metrics::measured) {
    const bool shadowed = input.head.series.find({MetricKind::counter, spec.name}) != nullptr;
    if (input.imported() || spec.better == Better::neither || (spec.gated && spec.drifts) ||
        shadowed)
      continue;
    if (auto verdict = judge_spec(spec, input)) verdicts.push_back(std::move(*verdict));
  }
  return verdicts;
}

}  // namespace trainbench::inline analysis
