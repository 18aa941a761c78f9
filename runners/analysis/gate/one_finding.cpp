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
    const bool within_own_rule = verdict.decision == Decision::unchanged &&
                                 input.gate.policy.names_metric(verdict.id, verdict.metric.name);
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
    sum.explained_by = largest->verdict->metric.name;
  }
}

}  // namespace

void fold_into_findings(const ComparisonInput& input, Verdicts& verdicts) {
  const auto time = std::ranges::find(verdicts, Metric{}, &Verdict::metric);
  if (time == verdicts.end() || !time->ratio || input.head.job.segments.empty()) return;
  const auto& base = input.paired() ? *input.head.base : input.reference;
  const double loop = base.seconds.value_or(0) * static_cast<double>(steps_covered(base));
  const double threshold = input.time_rule().threshold;
  const auto growth_of = [](const Verdict& one) { return *one.after - *one.before; };
  std::vector<Part> inside;
  std::vector<Part> all;
  for (const auto& verdict : verdicts) {
    const auto segment = verdict.metric.spec().segment;
    if (!segment || !verdict.after) continue;
    all.push_back({&verdict, growth_of(verdict)});
    if (segment != SegmentKind::setup && segment != SegmentKind::shutdown)
      inside.push_back(all.back());
  }
  // An evaluation before the first step or after the last is no part of the loop, and must not
  // excuse slower steps. So the steps' own growth is a floor for what is left unexplained.
  double of_the_loop = loop * (*time->ratio - 1);
  double of_the_steps = of_the_loop;
  if (steps_covered(input.head) == steps_covered(base) && !base.job.segments.empty() &&
      data_ratio(input.head, base) == 1) {
    of_the_loop = of_the_steps = input.head.job.segment(SegmentKind::steps).seconds -
                                 base.job.segment(SegmentKind::steps).seconds;
    for (const auto& part : inside) {
      if (part.verdict->metric.spec().segment != SegmentKind::compile ||
          is_troubled(*part.verdict) || !part.verdict->muted.empty())
        of_the_loop += part.growth;
    }
  }
  if (is_troubled(*time)) explain_sum(input, *time, of_the_loop, threshold * loop, inside);

  const bool time_leads = fails_the_run(*time) && time->explained_by.empty();
  all.push_back({&*time, of_the_steps});
  for (auto& verdict : verdicts) {
    if (!is_troubled(verdict)) continue;
    if (verdict.metric == metrics::job) {
      explain_sum(input, verdict, growth_of(verdict), std::max(threshold, 0.1) * *verdict.before,
                  all);
      if (verdict.explained_by == "time" && !time->explained_by.empty())
        verdict.explained_by = time->explained_by;
    } else if (verdict.metric.kind == MetricKind::count && time_leads) {
      verdict.explained_by = "time";
    }
  }
}

}  // namespace trainbench::inline analysis
