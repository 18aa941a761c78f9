// Decides what a run may still spend its time on.
#pragma once

#include <optional>

#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {

enum class Priority {
  optional,  // Further launches of an undecided case, traces and profiles for findings can go.
  planned,   // A verdict usually takes these launches.
  evidence,  // Checks, counts, and confirming and explaining a failure are evidence.
  required,  // Without its first launch, a case has no time.
};

// A budget that the user gave is a promise, and only required work may break it, and then
// a few seconds of evidence. The default one
// cannot know the job's size, so it limits only optional work.
class Budget {
 public:
  Budget() = default;  // A default-constructed budget has no limit.
  Budget(Seconds total, bool given, Clock::time_point start);

  // Returns the deadline for work that is expected to take `cost`, or nothing if it may not begin.
  [[nodiscard]] std::optional<Clock::time_point> allow(Priority priority, Seconds cost) const;

  // Returns how long the first launch of a group of cases may go on taking turns.
  [[nodiscard]] Seconds for_first_turns(std::size_t groups_to_come, std::size_t groups) const;
  // Does the same for a stretch, whose first launch fixes the steps that all later ones cover.
  [[nodiscard]] Seconds for_same_steps(std::size_t groups_to_come) const;

  // If the required work has overrun the budget, this grants the evidence a moment, once.
  void end_required_work();

  // Until the next call, planned and optional work get this share of what is left. One noisy suite
  // then cannot starve the later ones.
  void share_out(double share);

  [[nodiscard]] bool is_given() const { return given_; }

 private:
  Seconds total_{};
  bool given_ = false;
  Clock::time_point end_ = Clock::time_point::max();
  Clock::time_point share_end_ = end_;
  Clock::time_point evidence_end_ = end_;
};

}  // namespace trainbench::inline engine
