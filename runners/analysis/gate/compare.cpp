#include "runners/analysis/gate/compare.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "runners/analysis/gate/outcome.hpp"
#include "runners/analysis/stats/launches.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline analysis {
namespace {

void share_failed_checks(const CaseResult& from, CaseResult& to) {
  for (const auto& check : from.checks) {
    if (check.passed != check.expected_to_fail) continue;
    std::erase_if(to.checks, [&](const CheckResult& other) { return other.name == check.name; });
    to.checks.push_back(check);
  }
}

void add_launches(CaseResult& all, CaseResult&& more) {
  share_failed_checks(more, all);
  share_failed_checks(all, more);
  if (more.status != Status::ok) {
    if (all.status == Status::ok) all.warnings.push_back("it failed in one file: " + more.message);
    return;
  }
  if (all.status != Status::ok) {
    more.warnings.push_back("it failed in one file: " + all.message);
    all = std::move(more);
    return;
  }
  for (auto& series : all.series.all) {
    const auto* found = more.series.find(series.metric);
    if (found == nullptr) continue;
    // A file's repetitions of a counter become one launch.
    const bool counter = series.metric.kind == MetricKind::counter;
    if (counter && all.launches.size() == 1) series.launches = {series.value};
    std::ranges::copy(counter ? std::vector{found->value} : found->launches,
                      std::back_inserter(series.launches));
    series.value = median(series.launches);
    series.aggregate.reset();
  }
  for (std::size_t i = 0; i < more.job.segment(SegmentKind::setup).launches.size(); ++i) {
    JobProgress launch{.segments = more.job.segments, .inputs = more.job.inputs};
    for (auto& segment : launch.segments) segment.seconds = segment.launches.at(i);
    all.job.add_launch(launch);
  }
  std::ranges::move(more.launches, std::back_inserter(all.launches));
  std::ranges::move(more.warnings, std::back_inserter(all.warnings));
  if (all.work && more.work) all.recounts.push_back(*more.work);
  all.aggregate.reset();
  all.low = all.high = std::nullopt;
  if (!all.launches.empty())
    all.seconds = std::exp(trimmed_mean(log_medians(all.launches), 0).centre);
}

}  // namespace

Record pool_launches(std::vector<Record> records, const std::string& folder) {
  records.front().run.reset();
  if (records.size() == 1) return std::move(records.front());
  Record all{.environment = records.front().environment, .run = RunPlan{}};
  for (auto& record : records) {
    if (record.environment.machine != all.environment.machine && !is_imported(record)) {
      throw InputError("{} holds results of the machines {} and {}; give one machine's", folder,
                       all.environment.machine, record.environment.machine);
    }
    all.date = std::max(all.date, record.date);
    append_record(all, std::move(record));
  }
  std::map<std::string, std::size_t> places;
  for (auto& result : std::exchange(all.cases, {})) {
    const auto [place, added] = places.try_emplace(result.id, all.cases.size());
    if (added) {
      all.cases.push_back(std::move(result));
    } else if (const auto why = incomparability(result, all.cases[place->second]); !why.empty()) {
      throw InputError("{} holds {} twice, and {}; give one kind of run", folder, result.id, why);
    } else {
      auto& pooled = all.cases[place->second];
      if (!is_imported(all) && has_failed(pooled) != has_failed(result))
        all.run->gaps.push_back(fmt::format("{} failed in a file of {}", result.id, folder));
      add_launches(pooled, std::move(result));
    }
  }
  all.contrasts.clear();
  all.findings.clear();
  return all;
}

std::string unfinished_reference(const std::string& name) {
  return name + " is the record of an unfinished run, so a case that it lacks may not be new";
}

Record compare(const Record& before, Record after, const Gate& gate) {
  const bool imported = is_imported(before) || is_imported(after);
  std::map<std::string_view, const CaseResult*> unmatched;
  for (const auto& result : before.cases) unmatched[result.id] = &result;
  after.verdicts.clear();
  after.notes = gate.policy.notes;
  bool lone_process = false;
  for (auto& result : after.cases) {
    const auto found = unmatched.extract(result.id);
    const auto* base = found ? found.mapped() : nullptr;
    result.base.reset();  // It belongs to another comparison.
    if (base != nullptr && base->status != Status::ok && result.status != Status::ok &&
        (imported || has_failed(*base)))
      result.status_expected = true;
    lone_process |= base != nullptr && base->launches.size() == 1 && result.launches.size() == 1;
    std::optional<Reference> reference;
    if (base != nullptr) reference = {*base, before.origins.at(base->origin)};
    std::ranges::move(judge(result, after.environment, reference ? &*reference : nullptr, gate),
                      std::back_inserter(after.verdicts));
    add_remarks(result, after.environment, reference ? &*reference : nullptr, gate);
  }
  for (const auto& [id, base] : unmatched) {
    if (base->status != Status::ok) continue;
    after.verdicts.push_back(judge_missing_case(base->id, "only the old results have it", gate));
  }
  if (!before.complete &&
      std::ranges::count(after.verdicts, Decision::added, &Verdict::decision) > 0) {
    auto& run = after.run.value();
    after.notes.push_back(unfinished_reference(run.against) + ".");
    if (run.strict) run.gaps.push_back(unfinished_reference(run.against));
  }
  if (imported && lone_process) {
    after.notes.emplace_back(
        "Warning: one process is compared with one process, so drift between runs can pass for a "
        "change. Give folders with several files a side, or --drift.");
  }
  if (const auto differ = differences(flatten(before.environment), flatten(after.environment));
      !differ.empty()) {
    after.notes.push_back(
        fmt::format("The environment differs (old -> new): {}.", fmt::join(differ, "; ")));
  }
  after.outcome = conclude(after);
  return after;
}

}  // namespace trainbench::inline analysis
