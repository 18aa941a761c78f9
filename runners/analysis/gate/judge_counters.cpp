// Judges a workload's own counters. One that is the same in every launch is held to its threshold.
// One that varies gets a confidence interval over launches, like time.
#include <algorithm>
#include <cmath>
#include <regex>

#include "runners/analysis/gate/comparison_input.hpp"

namespace trainbench::inline analysis {
namespace {

using Values = std::vector<double>;

// A case has one time and may have many counters, which are seldom close to normal.
constexpr std::size_t stricter_than_time = 20;

Values logs_of(Values values) {
  for (auto& value : values) value = std::log(value);
  return values;
}

bool positive(const Values& values) { return std::ranges::min(values) > 0; }

// A speed drifts with the machine, as time does.
bool is_a_speed(const std::string& name) {
  static const std::regex words(
      "(^|[^a-z])(s|sec|secs|second|seconds|ms|us|ns|time|latency|throughput|fps)($|[^a-z])",
      std::regex::icase);
  return std::regex_search(name, words);
}

Estimate towards_worse(Estimate change, Better better) {
  if (better == Better::higher) change.centre = -change.centre;
  return change;
}

class CounterJudge {
 public:
  CounterJudge(const ComparisonInput& input, const Series& head, const Series& base)
      : input_(input),
        head_(head),
        base_(base),
        better_(base.better == Better::neither ? head.better : base.better),
        rule_(input.time_rule()) {
    // A change cannot loosen the limit that it is itself held to.
    const double usual = input.gate.threshold;
    rule_.threshold = input.gate.policy.threshold(
        input.head.id, head.metric.name,
        std::min(head.threshold.value_or(usual), base.threshold.value_or(usual)));
  }

  [[nodiscard]] Verdict verdict() const {
    const auto& after = head_.launches;
    const auto& before = base_.launches;
    if (input_.imported()) return imported(after, before);
    if (!varies(after) && !varies(before)) return exact(after.front(), before.front());
    const auto* beside = input_.paired() ? input_.head.base->series.find(head_.metric) : nullptr;
    if (beside != nullptr && is_a_speed(head_.metric.name) && positive(after) &&
        positive(beside->launches)) {
      return paired(after, beside->launches);
    }
    auto verdict = varying(after, before);
    if (verdict.decision == Decision::regressed && beside != nullptr && beside != &base_ &&
        !is_alarming(worse_by(verdict), rule_) &&
        varying(after, beside->launches).decision == Decision::unchanged) {
      verdict.decision = Decision::inconclusive;
      verdict.note = "the old code gives the same today, so the machine may be the cause";
    }
    return verdict;
  }

 private:
  [[nodiscard]] Verdict exact(double after, double before) const {
    return judge_exact(
        {.id = input_.head.id,
         .metric = head_.metric,
         .evidence =
             input_.paired() && input_.replay() == nullptr ? Evidence::paired : Evidence::stored},
        after, before, rule_.threshold * std::abs(before), better_);
  }

  [[nodiscard]] double worse_by(const Verdict& verdict) const {
    const double ratio = verdict.ratio.value_or(1);
    return better_ == Better::higher ? 1 / ratio : ratio;
  }

  // A fall by the threshold is a larger step in logarithms than a rise by it.
  [[nodiscard]] Rule rule_for_logs() const {
    auto rule = rule_;
    if (better_ == Better::higher) rule.threshold /= std::max(1 - rule.threshold, 1e-9);
    return rule;
  }

  [[nodiscard]] Verdict paired(const Values& after, const Values& before) const {
    Values ratios;
    for (std::size_t i = 0; i < std::min(after.size(), before.size()); ++i) {
      ratios.push_back(
          std::log(better_ == Better::lower ? after[i] / before[i] : before[i] / after[i]));
    }
    auto verdict = exact(median(after), median(before));
    verdict.evidence = Evidence::paired;
    adopt(verdict, judge_paired({.log_ratios = ratios}, rule_for_logs()), better_);
    return explained(verdict, after, before);
  }

  [[nodiscard]] Verdict varying(const Values& after, const Values& before) const {
    auto verdict = exact(median(after), median(before));
    auto rule = rule_for_logs();
    if (!is_a_speed(head_.metric.name)) {
      rule.drift = 0;
      rule.cases *= stricter_than_time;
    }
    if (positive(after) && positive(before)) {
      const auto change = difference_of_means(logs_of(after), logs_of(before));
      adopt(verdict, judge_stored(towards_worse(change, better_), rule), better_);
    } else {  // A share of the old value stands in for the logarithm.
      auto change = difference_of_means(after, before);
      const double size = *verdict.before == 0 ? 1 : std::abs(*verdict.before);
      change.centre /= size;
      change.standard_error /= size;
      rule.threshold = *verdict.before == 0 ? 0 : std::expm1(rule_.threshold);
      verdict.decision = judge_stored(towards_worse(change, better_), rule).decision;
      verdict.low = verdict.high = std::nullopt;
    }
    return explained(verdict, after, before);
  }

  // Few launches cannot prove even a collapse, but it shows as a gap far wider than their spread.
  [[nodiscard]] Verdict explained(Verdict verdict, const Values& after,
                                  const Values& before) const {
    if (verdict.decision != Decision::inconclusive) return verdict;
    verdict.note = "it varies too much between launches to tell";
    const auto [low, high] = std::ranges::minmax(after);
    const auto [base_low, base_high] = std::ranges::minmax(before);
    const double gap = better_ == Better::lower ? low - base_high : base_low - high;
    verdict.alarming =
        gap > 2 * (high - low + base_high - base_low) &&
        (!positive(after) || !positive(before) || is_alarming(worse_by(verdict), rule_));
    return verdict;
  }

  [[nodiscard]] Verdict imported(const Values& after, const Values& before) const {
    auto verdict = exact(head_.value, base_.value);
    verdict.low = verdict.high = std::nullopt;
    if (better_ == Better::neither && verdict.decision != Decision::unchanged) {
      verdict.decision = Decision::incomparable;
      verdict.note =
          "it changed, and is not gated because the file does not say which way is better";
    }
    if (better_ == Better::neither || !positive(after) || !positive(before)) return verdict;
    const auto change = towards_worse(difference(from_repetitions(after, head_.aggregate),
                                                 from_repetitions(before, base_.aggregate)),
                                      better_);
    adopt(verdict,
          change.degrees_of_freedom > 0 ? judge_stored(change, rule_)
                                        : judge_lone(change.centre, rule_),
          better_);
    return explained(verdict, after, before);
  }

  const ComparisonInput& input_;
  const Series& head_;
  const Series& base_;
  Better better_;
  Rule rule_;
};

}  // namespace

std::vector<Verdict> judge_counters(const ComparisonInput& input) {
  std::vector<Verdict> verdicts;
  for (const auto& base : input.reference.series.all) {
    const auto& metric = base.metric;
    if (metric.kind != MetricKind::counter) continue;
    const auto* head = input.head.series.find(metric);
    if (head == nullptr) {
      // Another tool's file holds other counters than a record does.
      const bool other_tool =
          input.imported() && input.environment.worker != input.base_environment.worker;
      if (base.better == Better::neither || other_tool) continue;
      verdicts.push_back(input.verdict(metric, Decision::missing,
                                       "the reference has this counter, and this run has not"));
    } else if (base.better == Better::neither && head->better == Better::neither &&
               !input.imported()) {
      continue;
    } else if (!input.same_machine()) {
      verdicts.push_back(input.left_open(
          metric, "the baseline's is from machine " + input.base_environment.machine));
    } else {
      verdicts.push_back(CounterJudge(input, *head, base).verdict());
    }
  }
  return verdicts;
}

}  // namespace trainbench::inline analysis
