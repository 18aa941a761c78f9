// A Launch times a group of cases in fresh processes, which run one at a time in short turns.
#pragma once

#include <functional>
#include <vector>

#include "runners/analysis/stats/launches.hpp"
#include "runners/engine/schedule/pool.hpp"

namespace trainbench::inline engine {

using CaseRuns = std::vector<CaseRun*>;

struct LaunchOptions {
  bool records_training = false;  // A script then reports its losses and its weights.
  // Returns whether a paired case should take more turns, given its launches so far.
  std::function<bool(const CaseRun&, const Pairs&)> needs_turns;
  // It is called for each side whose turns are over, while its process is still live.
  std::function<void(CaseRun&, Arm)> after_turns = [](CaseRun&, Arm) {};
};

struct CaseFault {
  CaseRun* case_run;
  Arm arm;
  Fault fault;
};

class Launch {
 public:
  // The turns may take `allowance` in all. `moved` is called when a case's estimate changes.
  Launch(CaseRuns case_runs, Pool& pool, const LaunchOptions& options, Seconds allowance,
         std::function<void(const CaseRun&)> moved);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  // Adds a launch to every case. If it throws, such as a JobFault, the cases are left as they were.
  void run();

  // Returns whether several sides were live at once, and so competed for memory.
  [[nodiscard]] bool is_shared() const { return !sequential_; }
  [[nodiscard]] Seconds time_in_steps() const { return time_in_steps_; }

 private:
  struct Slot;
  using Slots = std::vector<Slot*>;

  void start(const Slots& slots);
  void alternate(Slots slots);
  std::int64_t next_turn(const Slots& own, std::size_t round, Seconds left);
  void take_turn(Slot& slot, std::int64_t steps);
  void finish(Slot& slot);
  void announce(CaseRun& case_run);
  [[nodiscard]] Pairs pairs_so_far(const Slots& own) const;
  Reply ask(Slot& slot, Request request, Seconds expected = {});

  CaseRuns case_runs_;
  Pool& pool_;
  const LaunchOptions& options_;
  Seconds allowance_;
  std::function<void(const CaseRun&)> moved_;
  std::size_t number_;
  bool sequential_;
  std::vector<Slot> slots_;
  Seconds time_in_steps_{};
};

}  // namespace trainbench::inline engine
