#include "runners/engine/schedule/schedule.hpp"

#include <algorithm>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/engine/schedule/effort.hpp"
#include "runners/engine/schedule/summary.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

std::optional<double> median_if_any(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(median(values));
}

bool is_running(const CaseRun* job) { return job->result.status == Status::ok; }

Jobs those_that(Jobs jobs, const std::function<bool(const CaseRun*)>& hold) {
  std::erase_if(jobs, std::not_fn(hold));
  return jobs;
}

void summarise_both_sides(CaseRun& job) {
  const auto& environment = job.today->origin.environment;
  summarise(job.result, environment);
  if (job.result.old) summarise(*job.result.old, environment);
}

std::string stage_of(const Jobs& jobs) {
  const auto& first = *jobs.front();
  const auto name =
      first.suite->name == jobs.back()->suite->name ? first.suite->name : "every suite";
  if (first.result.launches.empty()) return name + ": timing";
  return fmt::format("{}: launch {}, for {}", name, first.result.launches.size() + 1,
                     counted(jobs.size(), "case"));
}

}  // namespace

Schedule::Schedule(Experiment& experiment,
                   std::function<StoppingRule&(const CaseRun&)> stopping_rule,
                   ScheduleEvents listener)
    : experiment_(experiment),
      stopping_rule_(std::move(stopping_rule)),
      listener_(std::move(listener)) {}

void Schedule::run(std::vector<CaseRun>& jobs) {
  Jobs all;
  std::vector<Jobs> suites;
  for (auto& job : jobs) {
    if (job.finished) continue;
    if (suites.empty() || suites.back().front()->suite->name != job.suite->name)
      suites.emplace_back();
    suites.back().push_back(all.emplace_back(&job));
  }
  auto& budget = experiment_.budget();
  // A given budget can only be kept if every case is timed first. Without one, each suite is
  // finished at once, in the processes that timed it.
  if (budget.is_given()) {
    time_first(all);
    budget.end_required_work();
    budget.share_out(0.5);
    decide_first(all);
    inspect(all);
  }
  double waiting = 0;
  for (const auto& suite : suites) waiting += weight_of(suite.size());
  for (const auto& suite : suites) {
    budget.share_out(weight_of(suite.size()) / waiting);
    waiting -= weight_of(suite.size());
    settle(suite);
  }
  experiment_.close();
}

bool Schedule::launch(const Jobs& jobs, Priority priority) {
  // A script is counted at once. Its next steps are waiting, and its launch may soon have to end.
  const auto count_a_script = [&](CaseRun& job, Arm arm) {
    const bool done = arm == Arm::old ? job.old_inspected : job.inspected;
    if (!job.is_stretch() || done || job.side(arm) == nullptr || !is_running(&job)) return;
    experiment_.budget().end_required_work();
    experiment_.check(job, arm);
    experiment_.count(job, arm);
  };
  const bool complete = experiment_.time(jobs, stage_of(jobs), priority,
                                         {.records_training = true,
                                          .needs_turns =
                                              [&](const CaseRun& job, const Pairs& pairs) {
                                                return stopping_rule_(job).wants_turns(job, pairs);
                                              },
                                          .after_turns = count_a_script});
  for (auto* job : jobs) summarise_both_sides(*job);
  return complete;
}

void Schedule::time_first(const Jobs& jobs) {
  const auto untimed = those_that(
      jobs, [](const CaseRun* job) { return is_running(job) && job->result.launches.empty(); });
  if (untimed.empty()) return;
  launch(untimed, Priority::required);
  listener_.checkpoint();
}

// A check's cost is unknown until it has run, so a pair's usual launches come first.
void Schedule::decide_first(Jobs jobs) {
  do {
    jobs = those_that(jobs, [&](const CaseRun* job) {
      return is_running(job) && job->old != nullptr &&
             stopping_rule_(*job).wants_launch(*job) >= Priority::planned;
    });
  } while (!jobs.empty() && launch(jobs, Priority::planned));
}

// A failed check fails the run whatever else is known, so all the checks come first. A count is of
// no use without the old side's, so that follows it at once, unless it would cost a start each
// time. The rest goes in passes, so that the recounts of one pass share a launch.
void Schedule::inspect(const Jobs& jobs) {
  const auto waiting =
      those_that(jobs, [](const CaseRun* job) { return is_running(job) && !job->inspected; });
  for (auto* job : waiting) experiment_.check(*job, Arm::today);
  for (auto* job : waiting) {
    experiment_.count(*job, Arm::today);
    if (!job->alone) inspect_old_side(*job);
  }
  for (bool asked = true; std::exchange(asked, false);) {
    for (auto* job : jobs) asked |= inspect_old_side(*job);
  }
}

// Returns whether the old side needed an inspection.
bool Schedule::inspect_old_side(CaseRun& job) {
  const auto inspection = stopping_rule_(job).next_old_side_check(job);
  if (!inspection) return false;
  if (!job.old_inspected) {
    if (inspection->checks) experiment_.check(job, Arm::old);
    experiment_.count(job, Arm::old);
  } else if (!experiment_.recount(job, Arm::old)) {
    job.measurement(Arm::old).omitted.push_back(Omission::counts);
  }
  return true;
}

void Schedule::settle(Jobs jobs) {
  auto out_of_time = std::optional<Priority>();  // Launches up to this priority no longer fit.
  while (!jobs.empty()) {
    time_first(jobs);
    inspect(jobs);
    std::map<Priority, Jobs> wanted;
    Jobs timed;
    for (auto* job : jobs) {
      summarise_both_sides(*job);
      // A case loses its launches when its old side is replaced.
      const auto priority = !is_running(job) ? std::nullopt
                            : job->result.launches.empty()
                                ? Priority::required
                                : stopping_rule_(*job).wants_launch(*job);
      (priority > out_of_time ? wanted[priority.value()] : timed).push_back(job);
    }
    for (auto* job : timed) explain(*job);
    settle_counts(timed);
    for (auto* job : timed) {
      settle_training(*job);
      finish(*job);
    }
    listener_.checkpoint();
    std::erase_if(jobs, [](const CaseRun* job) { return job->finished; });
    if (jobs.empty() || wanted.contains(Priority::required)) continue;
    // The cases go on together, until the budget stops the least urgent of them.
    const auto least = wanted.begin()->first;
    if (!launch(jobs, least)) out_of_time = least;
  }
}

void Schedule::settle_counts(Jobs jobs) {
  while (!jobs.empty()) {
    std::erase_if(jobs, [&](CaseRun* job) {
      if (!is_running(job) || !stopping_rule_(*job).wants_recount(*job)) return true;
      const bool counted = experiment_.recount(*job, Arm::today);
      if (counted && is_running(job) && job->old != nullptr && job->result.old.value().work)
        experiment_.recount(*job, Arm::old);
      return !counted;
    });
  }
}

// The first perturbed run is today's. The second is the old side's, where that runs.
void Schedule::settle_training(CaseRun& job) {
  while (is_running(&job)) {
    const auto rounding = stopping_rule_(job).wants_perturbed_run(job);
    if (!rounding) return;
    const auto& now = job.result;
    const bool old = !now.perturbed_runs.empty() && job.old != nullptr && now.old.value().training;
    const auto arm = old ? Arm::old : Arm::today;
    auto perturbed = experiment_.record_training(
        job, arm, steps_covered(job.measurement(arm)),
        {.rounding = *rounding, .seed = std::ssize(now.perturbed_runs)});
    if (!perturbed) return;
    job.measurement(arm).perturbed_runs.push_back(std::move(*perturbed));
  }
}

void Schedule::explain(CaseRun& job) {
  const auto wanted = is_running(&job) ? stopping_rule_(job).wants_profile(job) : std::nullopt;
  if (!wanted) return;
  experiment_.profile(job, Arm::today, wanted->priority, wanted->focus);
  if (wanted->of_both_sides && job.old != nullptr && is_running(&job))
    experiment_.profile(job, Arm::old, wanted->priority, wanted->focus);
}

void Schedule::finish(CaseRun& job) const {
  job.result.first_step_seconds = median_if_any(job.first_steps);
  job.result.device_seconds = median_if_any(job.device_seconds);
  if (!job.result.omitted.empty()) job.result.warnings.push_back(omissions_text(job.result));
  if (job.result.gpu) {
    std::ranges::move(warnings_about(*job.result.gpu), std::back_inserter(job.result.warnings));
  }
  job.finished = true;
  listener_.finished(job);
}

}  // namespace trainbench::inline engine
