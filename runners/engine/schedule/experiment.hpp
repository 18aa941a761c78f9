// An Experiment drives every launch of `run`, `calibrate`, `explain`, `bisect` and `tune`.
//
// Timing comes first. The processes of a timed launch then stay live, so that checks, counts and a
// profile need no start of their own. Those instruments slow a step down, so each has a price,
// which is worked out from the timed step, and runs only if the budget allows. Nothing is ever
// timed in a process that has run one.
//
// A fault ends the side of the case that met it, and is never thrown. The Experiment decides
// nothing else: what to measure next is its caller's choice.
#pragma once

#include <random>

#include "runners/engine/schedule/budget.hpp"
#include "runners/engine/schedule/launch.hpp"

namespace trainbench::inline engine {

// The default callbacks discard all progress.
struct ProgressSink {
  std::function<void(const std::string& line)> say = [](const std::string&) {};
  std::function<void(const std::string& stage, const std::string& detail)> show =
      [](const std::string&, const std::string&) {};
};

// Chooses which steps of a stretch a profile watches.
enum class Focus {
  any_steps,    // The next few stand for all, so the live launch will do.
  timed_steps,  // What matters happens in only some of them.
};

class Experiment {
 public:
  explicit Experiment(const ProgressSink& sink, Budget budget = {});

  // Adds a launch to every case, group by group. Returns false if the budget left any out.
  bool time(const CaseRuns& case_runs, const std::string& stage,
            Priority priority = Priority::required, const LaunchOptions& options = {});

  void check(CaseRun& case_run, Arm arm);
  // Counts the work of a few steps. A side that has failed a check then ends as invalid.
  void count(CaseRun& case_run, Arm arm);
  // Counts once more, in another launch. Returns false if the budget does not allow that.
  bool recount(CaseRun& case_run, Arm arm);
  // Finds where the time of a step goes. On a device that includes a trace.
  void profile(CaseRun& case_run, Arm arm, Priority priority, Focus focus = Focus::any_steps);
  // Samples the stack of a fresh launch for its first `steps` steps, and for 0 as far as it was
  // timed.
  void sample_job(CaseRun& case_run, Arm arm, Priority priority, std::int64_t steps = 0);
  // Records the losses and weights of `steps` steps in a fresh launch, if it can.
  std::optional<TrainingTrace> record_training(CaseRun& case_run, Arm arm, std::int64_t steps,
                                               const Perturbation& perturbation = {});

  // These two serve a program that profiles itself from its start, and is not probed or timed
  // beforehand. They throw Fault.
  Handshake request_handshake(CaseRun& case_run);
  Reply take_own_profile(CaseRun& case_run);
  void trace(CaseRun& case_run, Arm arm, Priority priority);

  // Ends every process.
  void close() { pool_.clear(); }

  [[nodiscard]] Budget& budget() { return budget_; }
  [[nodiscard]] Seconds time_in_steps() const { return time_in_steps_; }

 private:
  bool time_group(CaseRuns case_runs, const std::string& stage, const LaunchOptions& options,
                  Seconds allowance);
  void note_launch(const CaseRuns& group, Seconds taken, std::size_t cases);
  void restart_both_sides(CaseRun& case_run);
  void count_work(CaseRun& case_run, Arm arm);
  Reply ask(CaseRun& case_run, Arm arm, Request request, std::optional<std::size_t> seed = {});
  Reply ask_for_steps(CaseRun& case_run, Arm arm, Request request);
  bool attempt(CaseRun& case_run, Arm arm, Priority priority, Seconds cost,
               const std::function<void()>& work);
  [[nodiscard]] Seconds estimated_start_time(CaseRun& case_run, Arm arm) const;
  void show(const std::string& stage, const CaseRun& case_run) const;

  const ProgressSink& sink_;
  Budget budget_;
  Pool pool_;
  std::map<std::string, Seconds> launch_times_;  // A case has its share of its group's last launch.
  std::mt19937 random_{std::random_device{}()};
  Seconds time_in_steps_{};
};

// Returns whether a fault may only mean that the device or the host ran out of memory.
bool may_be_memory(const CaseRun& case_run, const Fault& fault);

}  // namespace trainbench::inline engine
