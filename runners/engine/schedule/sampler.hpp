// The ways of cutting a launch into turns, and of summing those turns up.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "runners/engine/schedule/case_run.hpp"

namespace trainbench::inline engine {

// How far the launch of one case has come.
struct Turns {
  std::size_t round = 0;  // the turns that each side has had
  // Seconds a step, on the fastest and on the slowest side. They are 0 before the first turn.
  double fastest = 0;
  double slowest = 0;
  Seconds left = Seconds::max();  // that each side may still spend
  // Whether the verdict would gain from more turns. It is empty where no old side is live.
  std::function<bool()> undecided;
  // Takes a first turn of this many steps on each side, and gives the sides' steps.
  std::function<std::ranges::minmax_result<double>(std::int64_t steps)> trial;
};

class Sampler {
 public:
  virtual ~Sampler() = default;

  // The steps of the next turn, or 0 if the launch is complete. It keeps its choices in the job, so
  // that later launches make the same ones. The last trial, if there is any, is the first turn.
  [[nodiscard]] virtual std::int64_t next_turn(CaseRun& job, const Turns& turns) const = 0;

  // Adds what one launch showed.
  virtual void add_launch(const CaseRun& job, const std::vector<Sample>& samples,
                          Measurement& side) const;
};

std::unique_ptr<Sampler> sampler_for(const CaseRun& job, const Prepared& prepared);

std::vector<double> seconds_of(const std::vector<Sample>& samples);

// The smallest window of at least this length that the workload allows.
std::int64_t whole_periods(double steps, const Prepared& prepared);

// Has later launches of a stretch stop where today's first one did.
void settle_stretch(CaseRun& job);

}  // namespace trainbench::inline engine
