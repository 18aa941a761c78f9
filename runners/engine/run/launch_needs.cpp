#include "runners/engine/run/launch_needs.hpp"

#include <algorithm>

#include "runners/analysis/gate/equal_data.hpp"
#include "runners/model/record/tally.hpp"

namespace trainbench::inline engine {
namespace {

// With no old code to alternate with, only more launches narrow a confidence interval.
constexpr std::size_t most_unpaired_launches = 6;
// A noisy counter would otherwise take the whole budget of every run.
constexpr std::size_t most_launches_for_a_counter = 16;
constexpr std::size_t most_launches_for_a_segment = 8;

bool is_gated(const Series& counter) { return counter.better != Better::neither; }

bool has_varying_counter(const Measurement& side) {
  return std::ranges::any_of(side.series.counters(), [](const Series& counter) {
    return is_gated(counter) && varies(counter.launches);
  });
}

// One launch cannot show whether a counter varies, unless it repeats its reference exactly.
bool has_unproven_counter(const CaseResult& result, const std::vector<Verdict>& verdicts) {
  return result.launches.size() < fewest_pairs &&
         std::ranges::any_of(
             result.series.counters(),
             [&](const Series& counter) {
               const auto verdict = std::ranges::find(verdicts, counter.metric, &Verdict::metric);
               return is_gated(counter) && (verdict == verdicts.end() || !verdict->before ||
                                            verdict->before != verdict->after);
             });
}

bool awaits_confirmation(const Verdict& verdict, std::size_t launches) {
  if (verdict.metric.kind == MetricKind::counter && verdict.decision == Decision::regressed)
    return launches < fewest_pairs;
  return verdict.decision == Decision::inconclusive && verdict.alarming && launches < usual_pairs;
}

bool moved_the_wrong_way(const Verdict& verdict, const Measurement& head) {
  const auto* counter = head.series.find(verdict.metric);
  return counter != nullptr &&
         (verdict.after > verdict.before) == (counter->better == Better::lower);
}

// Stored times are weak evidence, so a case gets every launch unless it is plainly no slower.
std::size_t unpaired_launches(const CaseRun& case_run, const std::vector<Verdict>& verdicts,
                              const Rule& rule) {
  if (case_run.scale().launches > 0) return case_run.scale().launches;
  if (has_varying_counter(case_run.result)) return most_unpaired_launches;
  std::size_t launches = has_unproven_counter(case_run.result, verdicts) ? fewest_pairs : 1;
  for (const auto& verdict : verdicts) {
    if (verdict.evidence != Evidence::stored || verdict.metric.kind == MetricKind::counter)
      continue;
    if (verdict.metric.spec().gated && verdict.decision != Decision::inconclusive) continue;
    const bool no_slower = verdict.metric.kind == MetricKind::time &&
                           verdict.decision != Decision::inconclusive &&
                           verdict.ratio <= 1 + rule.threshold;
    launches = std::max(launches, no_slower ? fewest_pairs : most_unpaired_launches);
  }
  return launches;
}

}  // namespace

std::optional<Priority> need_for_a_launch(const CaseRun& case_run, std::vector<Verdict> verdicts,
                                          const Rule& rule) {
  const auto& result = case_run.result;
  const auto launches = result.launches.size();
  std::erase_if(verdicts, [](const Verdict& verdict) { return !verdict.explained_by.empty(); });
  // A muted failure is confirmed too, because it is still shown.
  const auto can_be_confirmed = [&](const Verdict& verdict) {
    const bool lost_its_pair = verdict.evidence == Evidence::paired && case_run.base == nullptr;
    return !lost_its_pair && awaits_confirmation(verdict, launches);
  };
  if (std::ranges::any_of(verdicts, can_be_confirmed)) return Priority::evidence;
  std::erase_if(verdicts, [](const Verdict& verdict) { return !verdict.muted.empty(); });
  if (case_run.base == nullptr) {
    if (launches >= unpaired_launches(case_run, verdicts, rule)) return std::nullopt;
    return Priority::planned;
  }
  const auto worth_a_look = [&](const Verdict& verdict) {
    if (verdict.metric.kind == MetricKind::time) {
      return verdict.evidence == Evidence::paired &&
             undecided(paired_times(result, result.base.value()), rule);
    }
    if (verdict.decision != Decision::inconclusive) return false;
    if (verdict.metric.spec().gated) return launches < most_launches_for_a_segment;
    return verdict.metric.kind == MetricKind::measured ||
           (verdict.metric.kind == MetricKind::counter && launches < most_launches_for_a_counter &&
            moved_the_wrong_way(verdict, result));
  };
  // A whole job is costly to repeat, and one that has failed fails whatever else is undecided.
  // A count is not final, because more launches may show that its work costs no time.
  const auto is_final = [](const Verdict& verdict) {
    return is_a_finding(verdict) && verdict.metric.kind != MetricKind::count;
  };
  if (result.job.followed && std::ranges::any_of(verdicts, is_final)) return std::nullopt;
  const bool open = std::ranges::any_of(verdicts, worth_a_look);
  if (launches >= usual_pairs)
    return open && launches < most_pairs ? std::optional(Priority::optional) : std::nullopt;
  if (open || has_varying_counter(result) || has_varying_counter(result.base.value()) ||
      has_unproven_counter(result, verdicts))
    return Priority::planned;
  return std::nullopt;
}

}  // namespace trainbench::inline engine
