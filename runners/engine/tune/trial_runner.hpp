// Runs a script with sets of levers applied, in alternation with the unchanged ("plain") script.
#pragma once

#include "runners/analysis/stats/estimate.hpp"
#include "runners/engine/run/request.hpp"
#include "runners/engine/targets/script.hpp"

namespace trainbench::inline engine {

// A candidate is a set of levers, with all that its launches have shown.
struct Candidate {
  std::vector<Suggestion> levers;
  std::vector<double> log_ratios;    // Each launch adds its time over the plain script's.
  std::vector<double> extra_setups;  // Each adds the seconds by which it started more slowly.
  std::string failure;
  std::optional<TrainingVerdict> training;
  std::optional<double> loss_difference;

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] Estimate estimate() const { return trimmed_mean(log_ratios); }
  // Returns the seconds that it adds to a job's start, or 0 if that is within the noise.
  [[nodiscard]] double extra_setup() const;
};

class TrialRunner {
 public:
  // Times and profiles the script as it is. `steps` are timed in each launch; 0 chooses a few
  // seconds' worth. Throws InputError if the script does not run.
  TrialRunner(const Script& script, const TargetSet& target_set, std::int64_t steps,
              const ProgressSink& sink);

  // Launches each candidate and the plain script once. A candidate that takes longer than
  // `patience` to start has failed.
  void run_trials(const std::vector<Candidate*>& candidates, const std::string& stage,
                  Seconds patience);
  // Checks that its losses and weights match the plain script's, in launches of its own.
  void check_training(Candidate& candidate);

  [[nodiscard]] const std::vector<Suggestion>& suggestions() const {
    return side_.handshake.levers;
  }
  [[nodiscard]] const CaseResult& plain() const { return case_run_.result; }
  // Returns the estimated cost of a launch of the plain script.
  [[nodiscard]] Seconds launch_time() const { return launch_time_; }
  // Returns the plain script's whole job, which the first call follows in a launch of its own.
  const Measurement& job();
  // Returns the plain script's time for a step, over all trials.
  [[nodiscard]] double step_seconds() const;
  // Returns a record of the plain script, with every launch that it has had.
  [[nodiscard]] Record record();

 private:
  void choose_steps(std::int64_t wanted);
  [[nodiscard]] CaseRun fresh_case_run(Side& side) const;
  [[nodiscard]] Side side_for(const Candidate& candidate, Seconds patience) const;
  std::optional<TrainingTrace> record_training(Side& side, std::int64_t steps,
                                               const Perturbation& perturbation = {});

  const ProgressSink& sink_;
  Clock::time_point start_ = Clock::now();
  Side side_;
  std::vector<SuiteHeading> suites_;
  CaseRun case_run_;
  Experiment experiment_;
  // The plain script's training trace and perturbed runs are cached by the number of steps.
  std::map<std::int64_t, Measurement> recorded_;
  std::optional<Measurement> job_;
  Seconds launch_time_{};
};

}  // namespace trainbench::inline engine
