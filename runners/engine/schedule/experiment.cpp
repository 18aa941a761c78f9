// An Experiment's timed launches are here, and its instruments are in inspect.cpp.
#include "runners/engine/schedule/experiment.hpp"

#include <algorithm>
#include <ranges>

namespace trainbench::inline engine {
namespace {

// A step this long is reported at once, because the table may be minutes away.
constexpr double step_worth_a_line = 1;

std::vector<Jobs> shuffled_groups(const Jobs& jobs, std::mt19937& random) {
  std::map<std::size_t, Jobs> by_number;
  for (auto* job : jobs) by_number[job->group].push_back(job);
  std::vector<Jobs> groups;
  for (auto& group : std::views::values(by_number)) {
    std::ranges::shuffle(group, random);
    groups.push_back(group);
  }
  std::ranges::shuffle(groups, random);
  return groups;
}

void note_other_processes(const Jobs& jobs) {
  const bool ours_are_live = Spare::any();
  for (auto* job : jobs) {
    const auto& side = *job->today;
    if (!side.gpu) continue;
    auto& state = job->result.gpu ? *job->result.gpu : job->result.gpu.emplace();
    add_reading(state, {.other_processes =
                            ours_are_live ? side.other_gpu_processes : side.gpu->processes()});
  }
}

}  // namespace

// A full GPU fails in many ways, and a script may catch the error and raise another.
bool may_be_memory(const CaseRun& job, const Fault& fault) {
  const bool on_device = device_type(job.today->handshake.environment) != "cpu";
  return fault.status == Status::out_of_memory ||
         (on_device && fault.status == Status::error && !fault.crashed);
}

Experiment::Experiment(const ProgressSink& sink, Budget budget) : sink_(sink), budget_(budget) {}

void Experiment::show(const std::string& stage, const CaseRun& job) const {
  sink_.show(stage, job.result.id + (job.estimate.empty() ? "" : ": " + job.estimate));
}

bool Experiment::time(const Jobs& jobs, const std::string& stage, Priority priority,
                      const LaunchOptions& options) {
  const auto groups = shuffled_groups(jobs, random_);
  bool complete = true;
  bool begun = false;
  for (std::size_t number = 0; number < groups.size(); ++number) {
    const auto& group = groups[number];
    Seconds price{};
    for (const auto* job : group) price += launch_times_[job->result.id];
    const auto deadline = budget_.allow(priority, price);
    complete &= deadline.has_value();
    if (!deadline) continue;
    if (!std::exchange(begun, true)) {
      close();
      note_other_processes(jobs);
    }
    pool_.set_deadline(*deadline);
    const auto began = Clock::now();
    const auto later = groups.size() - number - 1;
    const auto allowance = priority != Priority::required ? Seconds(*deadline - began) / 2
                           : group.front()->is_stretch()
                               ? budget_.for_a_stretch(later)
                               : budget_.for_first_turns(later, groups.size());
    complete &= time_group(group, stage, options, allowance);
    note_launch(group, Clock::now() - began, jobs.size());
  }
  return complete;
}

void Experiment::note_launch(const Jobs& group, Seconds taken, std::size_t cases) {
  for (const auto* job : group) {
    auto& price = launch_times_[job->result.id] = taken / static_cast<double>(group.size());
    if (job->result.launches.size() != 1) continue;
    // The first launch had its start beforehand, in the probe. The cases of a worker share one.
    const auto starts = job->today->start_time * (job->old != nullptr ? 2 : 1);
    price += starts / static_cast<double>(job->is_stretch() ? 1 : cases);
    if (job->result.launches.front().front() > step_worth_a_line)
      sink_.say(job->result.id + ": " + job->estimate);
  }
}

// A fault spoils the processes that the group shares, so the others start again without its cause.
bool Experiment::time_group(Jobs jobs, const std::string& stage, const LaunchOptions& options,
                            Seconds allowance) {
  while (!jobs.empty()) {
    show(stage, *jobs.front());
    Launch launch(jobs, pool_, options, allowance, [&](const CaseRun& job) { show(stage, job); });
    try {
      launch.run();
      time_in_steps_ += launch.time_in_steps();
      break;
    } catch (const OutOfTime&) {
      close();
      return false;
    } catch (const JobFault& met) {
      close();
      if (met.job->forgives(met.fault)) continue;
      if (may_be_memory(*met.job, met.fault) && launch.is_shared()) {
        for (auto* job : jobs) job->alone = true;  // Each may fit by itself.
        continue;
      }
      met.job->fail(met.arm, met.fault);
      if (met.arm == Arm::today) std::erase(jobs, met.job);
    }
  }
  return true;
}

}  // namespace trainbench::inline engine
