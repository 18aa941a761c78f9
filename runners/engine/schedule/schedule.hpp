// A run's work goes in this order: every case's time, then its checks and counts, then as many more
// launches as its verdict needs, and last a profile of whatever moved.
#pragma once

#include <optional>

#include "runners/engine/schedule/experiment.hpp"

namespace trainbench::inline engine {

struct Inspection {
  bool checks = false;
};

struct Explanation {
  Priority priority = Priority::optional;
  std::optional<Focus> focus = Focus::any_steps;  // Without one, no operators are observed.
  bool of_both_sides = false;
  std::optional<std::int64_t> sampled_steps;  // See Experiment::sample_job.
};

// Says what evidence a case still lacks. The schedule gathers it, and judges nothing.
class StoppingRule {
 public:
  virtual ~StoppingRule() = default;

  // It is called between launches until it returns nothing, and may replace or drop the base.
  virtual std::optional<Inspection> next_base_check(CaseRun& case_run) = 0;
  [[nodiscard]] virtual bool wants_turns(const CaseRun& case_run, const Pairs& so_far) const = 0;
  // Returns the priority of one more launch, or nothing if the case needs none.
  [[nodiscard]] virtual std::optional<Priority> wants_launch(const CaseRun& case_run) const = 0;
  [[nodiscard]] virtual bool wants_recount(const CaseRun& case_run) const = 0;
  // Returns the rounding error that one more perturbed run should simulate, if one is needed.
  [[nodiscard]] virtual std::optional<double> wants_perturbed_run(
      const CaseRun& case_run) const = 0;
  [[nodiscard]] virtual std::optional<Explanation> wants_profile(const CaseRun& case_run) const = 0;
};

struct ScheduleEvents {
  std::function<void(CaseRun&)> finished;
  std::function<void()> save_progress;  // No worker is running, so this may take its time.
};

class Schedule {
 public:
  Schedule(Experiment& experiment, std::function<StoppingRule&(const CaseRun&)> stopping_rule,
           ScheduleEvents listener);

  void run(std::vector<CaseRun>& case_runs);

 private:
  bool launch(const CaseRuns& case_runs, Priority priority);
  void time_first(const CaseRuns& case_runs);
  void decide_first(CaseRuns case_runs);
  void check_and_count(const CaseRuns& case_runs);
  bool check_and_count_base(CaseRun& case_run);
  void measure_until_decided(CaseRuns case_runs);
  void recount_until_decided(CaseRuns case_runs);
  void perturb_until_decided(CaseRun& case_run);
  void explain(CaseRun& case_run);
  void finish(CaseRun& case_run) const;

  Experiment& experiment_;
  std::function<StoppingRule&(const CaseRun&)> stopping_rule_;
  ScheduleEvents listener_;
};

}  // namespace trainbench::inline engine
