#include "runners/engine/schedule/schedule.hpp"

#include <algorithm>

#include "runners/engine/schedule/effort.hpp"
#include "runners/engine/schedule/summary.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

bool is_running(const CaseRun* case_run) { return case_run->result.status == Status::ok; }

CaseRuns those_that(CaseRuns case_runs, const std::function<bool(const CaseRun*)>& hold) {
  std::erase_if(case_runs, std::not_fn(hold));
  return case_runs;
}

void summarise_both_sides(CaseRun& case_run) {
  const auto& environment = case_run.head->origin.environment;
  summarise(case_run.result, environment);
  if (case_run.result.base) summarise(*case_run.result.base, environment);
}

std::int64_t steps_recorded(const Measurement& side) {
  const auto losses = std::ssize(side.training.value_or(TrainingTrace{}).losses);
  return std::min(steps_covered(side), std::max<std::int64_t>(losses - 1, 100));
}

std::string stage_of(const CaseRuns& case_runs) {
  const auto& first = *case_runs.front();
  const auto name =
      first.suite->name == case_runs.back()->suite->name ? first.suite->name : "every suite";
  if (first.result.launches.empty()) return name + ": timing";
  return fmt::format("{}: launch {}, for {}", name, first.result.launches.size() + 1,
                     counted(case_runs.size(), "case"));
}

}  // namespace

Schedule::Schedule(Experiment& experiment,
                   std::function<StoppingRule&(const CaseRun&)> stopping_rule,
                   ScheduleEvents listener)
    : experiment_(experiment),
      stopping_rule_(std::move(stopping_rule)),
      listener_(std::move(listener)) {}

void Schedule::run(std::vector<CaseRun>& case_runs) {
  CaseRuns all;
  std::vector<CaseRuns> suites;
  for (auto& case_run : case_runs) {
    if (case_run.finished) continue;
    if (suites.empty() || suites.back().front()->suite->name != case_run.suite->name)
      suites.emplace_back();
    suites.back().push_back(all.emplace_back(&case_run));
  }
  auto& budget = experiment_.budget();
  // A given budget can only be kept if every case is timed first. Without one, each suite is
  // finished at once, in the processes that timed it.
  if (budget.is_given()) {
    time_first(all);
    budget.end_required_work();
    budget.share_out(0.5);
    decide_first(all);
    check_and_count(all);
  }
  double waiting = 0;
  for (const auto& suite : suites) waiting += weight_of(suite.size());
  for (const auto& suite : suites) {
    budget.share_out(weight_of(suite.size()) / waiting);
    waiting -= weight_of(suite.size());
    measure_until_decided(suite);
  }
  experiment_.close();
}

bool Schedule::launch(const CaseRuns& case_runs, Priority priority) {
  // A script is counted at once. Its next steps are waiting, and its launch may soon have to end.
  const auto count_a_script = [&](CaseRun& case_run, Arm arm) {
    const bool done = arm == Arm::base ? case_run.base_inspected : case_run.inspected;
    if (!case_run.repeats_steps() || done || case_run.side(arm) == nullptr ||
        !is_running(&case_run))
      return;
    experiment_.budget().end_required_work();
    experiment_.check(case_run, arm);
    experiment_.count(case_run, arm);
  };
  const bool complete =
      experiment_.time(case_runs, stage_of(case_runs), priority,
                       {.records_training = true,
                        .needs_turns =
                            [&](const CaseRun& case_run, const Pairs& pairs) {
                              return stopping_rule_(case_run).wants_turns(case_run, pairs);
                            },
                        .after_turns = count_a_script});
  for (auto* case_run : case_runs) summarise_both_sides(*case_run);
  return complete;
}

void Schedule::time_first(const CaseRuns& case_runs) {
  const auto untimed = those_that(case_runs, [](const CaseRun* case_run) {
    return is_running(case_run) && case_run->result.launches.empty();
  });
  if (untimed.empty()) return;
  launch(untimed, Priority::required);
  listener_.save_progress();
}

// A check's cost is unknown until it has run, so a pair's usual launches come first.
void Schedule::decide_first(CaseRuns case_runs) {
  do {
    case_runs = those_that(case_runs, [&](const CaseRun* case_run) {
      return is_running(case_run) && case_run->base != nullptr &&
             stopping_rule_(*case_run).wants_launch(*case_run) >= Priority::planned;
    });
  } while (!case_runs.empty() && launch(case_runs, Priority::planned));
}

// A failed check fails the run whatever else is known, so all the checks come first. A count is of
// no use without the base's, so that follows it at once, unless it would cost a start each
// time. The rest goes in passes, so that the recounts of one pass share a launch.
void Schedule::check_and_count(const CaseRuns& case_runs) {
  const auto waiting = those_that(case_runs, [](const CaseRun* case_run) {
    return is_running(case_run) && !case_run->inspected;
  });
  for (auto* case_run : waiting) experiment_.check(*case_run, Arm::head);
  for (auto* case_run : waiting) {
    experiment_.count(*case_run, Arm::head);
    if (!case_run->runs_sequentially) check_and_count_base(*case_run);
  }
  for (bool asked = true; std::exchange(asked, false);) {
    for (auto* case_run : case_runs) asked |= check_and_count_base(*case_run);
  }
}

// Returns whether the base needed an inspection.
bool Schedule::check_and_count_base(CaseRun& case_run) {
  const auto inspection = stopping_rule_(case_run).next_base_check(case_run);
  if (!inspection) return false;
  if (!case_run.base_inspected) {
    if (inspection->checks) experiment_.check(case_run, Arm::base);
    experiment_.count(case_run, Arm::base);
  } else if (!experiment_.recount(case_run, Arm::base)) {
    case_run.measurement(Arm::base).omitted.push_back(Omission::counts);
  }
  return true;
}

void Schedule::measure_until_decided(CaseRuns case_runs) {
  auto out_of_time = std::optional<Priority>();  // Launches up to this priority no longer fit.
  while (!case_runs.empty()) {
    time_first(case_runs);
    check_and_count(case_runs);
    std::map<Priority, CaseRuns> wanted;
    CaseRuns timed;
    for (auto* case_run : case_runs) {
      summarise_both_sides(*case_run);
      // A case loses its launches when its old side is replaced.
      const auto priority = !is_running(case_run) ? std::nullopt
                            : case_run->result.launches.empty()
                                ? Priority::required
                                : stopping_rule_(*case_run).wants_launch(*case_run);
      (priority > out_of_time ? wanted[priority.value()] : timed).push_back(case_run);
    }
    for (auto* case_run : timed) explain(*case_run);
    recount_until_decided(timed);
    for (auto* case_run : timed) {
      perturb_until_decided(*case_run);
      finish(*case_run);
    }
    listener_.save_progress();
    std::erase_if(case_runs, [](const CaseRun* case_run) { return case_run->finished; });
    if (case_runs.empty() || wanted.contains(Priority::required)) continue;
    // The cases go on together, until the budget stops the least urgent of them.
    const auto least = wanted.begin()->first;
    if (!launch(case_runs, least)) out_of_time = least;
  }
}

void Schedule::recount_until_decided(CaseRuns case_runs) {
  while (!case_runs.empty()) {
    std::erase_if(case_runs, [&](CaseRun* case_run) {
      if (!is_running(case_run) || !stopping_rule_(*case_run).wants_recount(*case_run)) return true;
      const bool counted = experiment_.recount(*case_run, Arm::head);
      if (counted && is_running(case_run) && case_run->base != nullptr &&
          case_run->result.base.value().work)
        experiment_.recount(*case_run, Arm::base);
      return !counted;
    });
  }
}

// The first perturbed run is the head's. The second is the base's, where that runs.
void Schedule::perturb_until_decided(CaseRun& case_run) {
  while (is_running(&case_run)) {
    const auto rounding = stopping_rule_(case_run).wants_perturbed_run(case_run);
    if (!rounding) return;
    const auto& now = case_run.result;
    const bool base =
        !now.perturbed_runs.empty() && case_run.base != nullptr && now.base.value().training;
    const auto arm = base ? Arm::base : Arm::head;
    auto perturbed = experiment_.record_training(
        case_run, arm, steps_recorded(case_run.measurement(arm)),
        {.rounding = *rounding, .seed = std::ssize(now.perturbed_runs)});
    if (!perturbed) return;
    case_run.measurement(arm).perturbed_runs.push_back(std::move(*perturbed));
  }
}

void Schedule::explain(CaseRun& case_run) {
  const auto wanted =
      is_running(&case_run) ? stopping_rule_(case_run).wants_profile(case_run) : std::nullopt;
  if (!wanted) return;
  std::vector arms{Arm::head};
  if (wanted->of_both_sides) arms.push_back(Arm::base);
  const auto can_run = [&](Arm arm) {
    return case_run.side(arm) != nullptr && is_running(&case_run);
  };
  for (const auto arm : arms) {
    if (wanted->focus && can_run(arm))
      experiment_.profile(case_run, arm, wanted->priority, *wanted->focus);
  }
  // The profiles may have shown that the stack is needed too.
  const auto then = wanted->sampled_steps || !is_running(&case_run)
                        ? wanted
                        : stopping_rule_(case_run).wants_profile(case_run);
  for (const auto arm : arms) {
    if (then && then->sampled_steps && can_run(arm))
      experiment_.sample_job(case_run, arm, then->priority, *then->sampled_steps);
  }
}

void Schedule::finish(CaseRun& case_run) const {
  if (!case_run.result.omitted.empty())
    case_run.result.warnings.push_back(omissions_text(case_run.result));
  if (case_run.result.gpu) {
    std::ranges::move(warnings_about(*case_run.result.gpu),
                      std::back_inserter(case_run.result.warnings));
  }
  case_run.finished = true;
  listener_.finished(case_run);
}

}  // namespace trainbench::inline engine
