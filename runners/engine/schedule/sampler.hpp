// A Sampler cuts a launch into turns, and summarises their samples.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "runners/engine/schedule/case_run.hpp"
#include "runners/engine/schedule/horizon.hpp"

namespace trainbench::inline engine {

// Tells a Sampler how far the launch of one case has come.
struct Turns {
  std::size_t round = 0;  // Each side has had this many turns.
  // These are the step times of the fastest and the slowest side, or 0 before the first turn.
  double fastest = 0;
  double slowest = 0;
  Seconds left = Seconds::max();   // Each side may still spend this long.
  std::optional<Outlook> outlook;  // A script has one after its first turn.
  // Returns whether the verdict would gain from more turns. It is empty if no old side is live.
  std::function<bool()> undecided;
  // Takes a first turn of this many steps on each side, and returns the range of step times.
  std::function<std::ranges::minmax_result<double>(std::int64_t steps)> trial;
};

class Sampler {
 public:
  virtual ~Sampler() = default;

  // Returns the steps of the next turn, or 0 if the launch is complete. Choices are kept in the
  // CaseRun, so that later launches repeat them. The last trial, if any, counts as the first turn.
  [[nodiscard]] virtual std::int64_t next_turn(CaseRun& case_run, const Turns& turns) const = 0;

  virtual void add_launch(const CaseRun& case_run, const std::vector<Sample>& timings,
                          Measurement& side) const;
};

std::unique_ptr<Sampler> sampler_for(const CaseRun& case_run, const Prepared& prepared);

std::vector<double> seconds_of(const std::vector<Sample>& timings);

// Returns the smallest window of at least this length that the workload allows.
std::int64_t whole_periods(double steps, const Prepared& prepared);

// Makes later launches of a stretch stop where the head's first one did.
void fix_steps(CaseRun& case_run);

}  // namespace trainbench::inline engine
