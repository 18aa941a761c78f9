// An Experiment's timed launches are here, and its instruments are in inspect.cpp.
#include "runners/engine/schedule/experiment.hpp"

#include <algorithm>
#include <ranges>

namespace trainbench::inline engine {
namespace {

// A step this long is reported at once, because the table may be minutes away.
constexpr double step_worth_a_line = 1;

std::vector<CaseRuns> shuffled_groups(const CaseRuns& case_runs, std::mt19937& random) {
  std::map<std::size_t, CaseRuns> by_number;
  for (auto* case_run : case_runs) by_number[case_run->group].push_back(case_run);
  std::vector<CaseRuns> groups;
  for (auto& group : std::views::values(by_number)) {
    std::ranges::shuffle(group, random);
    groups.push_back(group);
  }
  std::ranges::shuffle(groups, random);
  return groups;
}

void note_other_processes(const CaseRuns& case_runs) {
  const bool ours_are_live = WarmWorker::any();
  for (auto* case_run : case_runs) {
    const auto& side = *case_run->head;
    if (!side.gpu) continue;
    auto& state = case_run->result.gpu ? *case_run->result.gpu : case_run->result.gpu.emplace();
    add_reading(state, {.other_processes =
                            ours_are_live ? side.other_gpu_processes : side.gpu->processes()});
  }
}

}  // namespace

// A full GPU fails in many ways, and a script may catch the error and raise another.
bool may_be_memory(const CaseRun& case_run, const Fault& fault) {
  const bool on_device = device_type(case_run.head->handshake.environment) != "cpu";
  return fault.status == Status::out_of_memory ||
         (on_device && fault.status == Status::error && !fault.crashed);
}

Experiment::Experiment(const ProgressSink& sink, Budget budget) : sink_(sink), budget_(budget) {}

void Experiment::show(const std::string& stage, const CaseRun& case_run) const {
  sink_.show(stage,
             case_run.result.id + (case_run.estimate.empty() ? "" : ": " + case_run.estimate));
}

bool Experiment::time(const CaseRuns& case_runs, const std::string& stage, Priority priority,
                      const LaunchOptions& options) {
  const auto groups = shuffled_groups(case_runs, random_);
  bool complete = true;
  bool begun = false;
  for (std::size_t number = 0; number < groups.size(); ++number) {
    const auto& group = groups[number];
    Seconds cost{};
    for (const auto* case_run : group) cost += launch_times_[case_run->result.id];
    const auto deadline = budget_.allow(priority, cost);
    complete &= deadline.has_value();
    if (!deadline) continue;
    if (!std::exchange(begun, true)) {
      close();
      note_other_processes(case_runs);
    }
    pool_.set_deadline(*deadline);
    const auto began = Clock::now();
    const auto later = groups.size() - number - 1;
    const auto allowance = priority != Priority::required ? Seconds(*deadline - began) / 2
                           : group.front()->repeats_steps()
                               ? budget_.for_same_steps(later)
                               : budget_.for_first_turns(later, groups.size());
    complete &= time_group(group, stage, options, allowance);
    note_launch(group, Clock::now() - began, case_runs.size());
  }
  return complete;
}

void Experiment::note_launch(const CaseRuns& group, Seconds taken, std::size_t cases) {
  for (const auto* case_run : group) {
    auto& cost = launch_times_[case_run->result.id] = taken / static_cast<double>(group.size());
    if (case_run->result.launches.size() != 1) continue;
    // The first launch had its start beforehand, in the probe. The cases of a worker share one.
    const auto starts = case_run->head->start_time * (case_run->base != nullptr ? 2 : 1);
    cost += starts / static_cast<double>(case_run->repeats_steps() ? 1 : cases);
    if (case_run->result.launches.front().front() > step_worth_a_line)
      sink_.say(case_run->result.id + ": " + case_run->estimate);
  }
}

// A fault spoils the processes that the group shares, so the others start again without its cause.
bool Experiment::time_group(CaseRuns case_runs, const std::string& stage,
                            const LaunchOptions& options, Seconds allowance) {
  while (!case_runs.empty()) {
    show(stage, *case_runs.front());
    Launch launch(case_runs, pool_, options, allowance,
                  [&](const CaseRun& case_run) { show(stage, case_run); });
    try {
      launch.run();
      time_in_steps_ += launch.time_in_steps();
      break;
    } catch (const OutOfTime&) {
      close();
      return false;
    } catch (const CaseFault& met) {
      close();
      if (met.case_run->forgives(met.fault)) continue;
      if (may_be_memory(*met.case_run, met.fault) && launch.is_shared()) {
        for (auto* case_run : case_runs)
          case_run->runs_sequentially = true;  // Each may fit by itself.
        continue;
      }
      met.case_run->fail(met.arm, met.fault);
      if (met.arm == Arm::head) std::erase(case_runs, met.case_run);
    }
  }
  return true;
}

}  // namespace trainbench::inline engine
