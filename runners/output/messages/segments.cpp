#include "runners/output/messages/segments.hpp"

#include <algorithm>

#include "runners/model/record/tally.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

const Verdict* verdict_on(const Metric& metric, const CaseResult& result,
                          const Verdicts& verdicts) {
  for (auto [entry, last] = verdicts.equal_range(result.id); entry != last; ++entry) {
    if (entry->second->metric == metric) return entry->second;
  }
  const auto advisory = std::ranges::find(result.advisory_verdicts, metric, &Verdict::metric);
  return advisory == result.advisory_verdicts.end() ? nullptr : &*advisory;
}

}  // namespace

JobTimes times_of(const CaseResult& result, const Verdicts& verdicts) {
  JobTimes times{.result = &result};
  if (result.status != Status::ok || result.job.segments.empty()) return times;
  const auto& base = result.base;
  const bool ran = base && base->status == Status::ok && !base->job.segments.empty();
  // A record holds nothing of a stored reference but what its verdicts say.
  const auto times_for = [&](const MetricSpec& spec, const char* name) {
    const auto* verdict = verdict_on(spec, result, verdicts);
    const auto stored = verdict == nullptr ? std::nullopt : verdict->before;
    // The steps are judged turn by turn, as `time`.
    if (spec.segment == SegmentKind::steps) verdict = verdict_on({}, result, verdicts);
    return SegmentTimes{.name = name,
                        .before = ran ? value_of(*base, spec) : stored,
                        .after = value_of(result, spec).value_or(0),
                        .regressed = verdict != nullptr && is_a_finding(*verdict)};
  };
  std::optional<double> sum = 0;
  for (const auto& spec : metrics::measured) {
    if (!spec.segment) continue;
    auto one = times_for(spec, spec.words);
    if (one.before.value_or(0) + one.after <= 0) continue;
    sum = sum && one.before ? std::optional(*sum + *one.before) : std::nullopt;
    times.segments.push_back(std::move(one));
  }
  times.total = times_for(metrics::job, has_ended(result) ? metrics::job.words : "all covered");
  if (!times.total.before) times.total.before = sum;
  if (ran && steps_covered(*base) != steps_covered(result)) {
    times.before_name += ", " + counted(steps_covered(*base), "step");
    times.after_name += ", " + counted(steps_covered(result), "step");
  }
  if (std::ranges::none_of(times.segments,
                           [](const auto& one) { return one.before.has_value(); })) {
    times.before_name.clear();
    times.after_name = "This run";
  }
  return times;
}

std::vector<JobTimes> times_of_jobs(const Record& record, const Verdicts& verdicts) {
  std::vector<JobTimes> jobs;
  for (const auto& result : record.cases) {
    if (auto times = times_of(result, verdicts); !times.segments.empty())
      jobs.push_back(std::move(times));
  }
  std::ranges::stable_partition(jobs, [&](const JobTimes& job) {
    const auto* verdict = standing_of(*job.result, verdicts).verdict;
    return verdict != nullptr && fails_the_run(*verdict);
  });
  return jobs;
}

}  // namespace trainbench::inline output
