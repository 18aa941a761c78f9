// The order of a run's work: every case's time first, then its checks and counts, then as many more
// launches as its verdict needs, and last a profile of whatever moved.
#pragma once

#include <optional>

#include "runners/schedule/experiment.hpp"

namespace trainbench {

// What to ask of a job's old side.
struct Inspection {
  bool checks = false;
};

struct Explanation {
  Priority priority = Priority::optional;
  Focus focus = Focus::any_steps;
  bool of_both_sides = false;
};

// Says what evidence a job still lacks. The schedule gathers it, and judges nothing.
class Referee {
 public:
  virtual ~Referee() = default;

  // Asked between launches, until it answers nothing. It may replace or drop the job's old side.
  virtual std::optional<Inspection> doubts_about_old_side(Job& job) = 0;
  [[nodiscard]] virtual bool wants_turns(const Job& job, const Pairs& so_far) const = 0;
  // How much it matters that the job is launched once more, if at all.
  [[nodiscard]] virtual std::optional<Priority> wants_launch(const Job& job) const = 0;
  [[nodiscard]] virtual bool wants_recount(const Job& job) const = 0;
  // The rounding that one more twin should stand for, if one is needed.
  [[nodiscard]] virtual std::optional<double> wants_twin(const Job& job) const = 0;
  [[nodiscard]] virtual std::optional<Explanation> wants_profile(const Job& job) const = 0;
};

struct Listener {
  std::function<void(Job&)> finished;
  std::function<void()> checkpoint;  // no worker is running, so this may take its time
};

class Schedule {
 public:
  Schedule(Experiment& experiment, std::function<Referee&(const Job&)> referee, Listener listener);

  void run(std::vector<Job>& jobs);

 private:
  bool launch(const Jobs& jobs, Priority priority);
  void time_first(const Jobs& jobs);
  void decide_first(Jobs jobs);
  void inspect(const Jobs& jobs);
  bool inspect_old_side(Job& job);
  void settle(Jobs jobs);
  void settle_counts(Jobs jobs);
  void settle_training(Job& job);
  void explain(Job& job);
  void finish(Job& job) const;

  Experiment& experiment_;
  std::function<Referee&(const Job&)> referee_;
  Listener listener_;
};

}  // namespace trainbench
