// One change moves several metrics. A longer evaluation also lengthens the mean step and the job,
// and a second forward pass adds FLOPs. This finds the metric in which the change lies, and makes
// the others its evidence. If that metric is allowed to grow, so are they, by just that much.
#include <algorithm>

#include "runners/analysis/gate/comparison_input.hpp"
#include "runners/analysis/gate/equal_data.hpp"
#include "runners/model/record/tally.hpp"

namespace trainbench::inline analysis {
namespace {

using Verdicts = std::vector<Verdict>;

constexpr double most_unexplained = 0.35;  // It is a share of what the explaining metrics grew by.
constexpr double noise_of_a_job = 0.1;

bool is_troubled(const Verdict& verdict) {
  return verdict.muted.empty() &&
         (verdict.decision == Decision::regressed || verdict.decision == Decision::inconclusive);
}

struct Part {
  const Verdict* verdict;
  double growth;  // The unit is seconds of the job.
};

// `allowed` is the growth that the sum may have by itself.
void explain_sum(const ComparisonInput& input, Verdict& sum, double growth, double allowed,
                 const std::vector<Part>& parts) {
  double excused = 0;
  double failing = 0;
  const Part* largest = nullptr;
  for (const auto& part : parts) {
    const auto& verdict = *part.verdict;
    const bool within_own_rule =
        verdict.decision == Decision::unchanged &&
        input.gate.policy.at_base().names_metric(verdict.id, verdict.metric.name);
    const bool is_excused = !verdict.muted.empty() || within_own_rule;
    if (part.growth <= 0 || !(is_excused || fails_the_run(verdict))) continue;
    (is_excused ? excused : failing) += part.growth;
    if (!is_excused && (largest == nullptr || part.growth > largest->growth)) largest = &part;
  }
  if (excused > 0 && growth - excused <= allowed) {
    sum.decision = Decision::unchanged;
    sum.alarming = false;
    sum.note = "it grew only in parts that are allowed to";
  } else if (largest != nullptr &&
             growth - excused - failing <= std::max(allowed, most_unexplained * failing)) {
    const auto& leader = *largest->verdict;
    sum.explained_by = leader.explained_by.empty() ? leader.metric.name : leader.explained_by;
  }
}

}  // namespace

void fold_into_findings(const ComparisonInput& input, Verdicts& verdicts) {
  const auto time = std::ranges::find(verdicts, Metric{}, &Verdict::metric);
  if (time == verdicts.end() || !time->ratio || input.head.job.segments.empty()) return;
  const auto& base = input.paired() ? *input.head.base : input.reference;
  const auto growth_of = [](const Verdict& one) { return one.after.value() - one.before.value(); };
  std::vector<Part> outside;
  std::vector<Part> between;
  Verdict* steps = nullptr;
  for (auto& verdict : verdicts) {
    const auto segment = verdict.metric.spec().segment;
    if (!segment || !verdict.after) continue;
    if (segment == SegmentKind::steps) {
      steps = &verdict;
    } else {
      const bool at_an_end = segment == SegmentKind::setup || segment == SegmentKind::shutdown;
      (at_an_end ? outside : between).push_back({&verdict, growth_of(verdict)});
    }
  }
  const double loop = base.seconds.value_or(0) * static_cast<double>(steps_covered(base));
  const double threshold = input.time_rule().threshold;
  const bool other_batch = data_ratio(input.head, base) != 1;
  Part pace{&*time, loop * (*time->ratio - 1)};
  if (steps != nullptr && !other_batch) {
    // An evaluation before the first step or after the last is no part of the mean step, and must
    // not excuse slower steps. So the sum is taken from the parts, and not from `time`.
    const double more_steps =
        static_cast<double>(steps_covered(input.head)) / static_cast<double>(steps_covered(base));
    pace.growth = steps->after.value() / (has_ended(base) ? more_steps : 1) - steps->before.value();
    double sum = pace.growth;
    for (const auto& part : between) sum += std::max(0.0, part.growth);
    if (is_troubled(*time)) explain_sum(input, *time, sum, threshold * loop, between);
  }
  // Steps that are far slower are confirmed in their segment before the finer test of `time` is.
  if (steps != nullptr && fails_the_run(*steps) && is_troubled(*time) &&
      time->decision == Decision::inconclusive && pace.growth > growth_of(*steps) / 2 &&
      time->ratio > 1 + threshold) {
    time->decision = Decision::regressed;
    time->alarming = false;
    time->note.clear();
  }
  if (steps != nullptr && is_troubled(*steps))
    explain_sum(input, *steps, growth_of(*steps), threshold * steps->before.value(), {pace});

  const bool slower = is_a_finding(*time);
  auto parts = outside;
  for (const auto& part : between)
    parts.push_back(slower && !fails_the_run(*part.verdict) ? Part{&*time, part.growth} : part);
  parts.push_back(steps != nullptr && is_a_finding(*steps) ? Part{steps, growth_of(*steps)} : pace);
  for (auto& verdict : verdicts) {
    if (!is_troubled(verdict)) continue;
    const auto is_this = [&](const Part& part) { return part.verdict == &verdict; };
    if (slower && (verdict.metric.kind == MetricKind::count ||
                   (other_batch && std::ranges::any_of(between, is_this)))) {
      verdict.explained_by = "time";
    } else if (verdict.metric == metrics::job) {
      const double allowed = std::max(threshold, noise_of_a_job) * verdict.before.value();
      explain_sum(input, verdict, growth_of(verdict), allowed, parts);
    }
  }
}

}  // namespace trainbench::inline analysis
