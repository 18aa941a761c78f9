// A CaseRun tracks one case through a run.
#pragma once

#include <string>
#include <vector>

#include "runners/engine/schedule/side.hpp"

namespace trainbench::inline engine {

enum class Arm { head, base };

struct CaseRun {
  CaseResult result;
  const SuiteSpec* suite = nullptr;
  Side* head = nullptr;
  Side* base = nullptr;   // The case alternates with this side until it fails.
  std::size_t group = 0;  // Cases joined by contrasts alternate, and stay in one shard.
  std::string process;    // Only cases that agree on this may share a process.

  bool runs_sequentially = false;  // If it cannot be live beside others, whole launches alternate.
  bool inspected = false;          // Its checks and its counts have had their turn.
  bool base_inspected = false;
  bool finished = false;
  std::int64_t steps = 0;  // A stretch has this many steps, or 0 until its first launch has chosen.
  bool follows = false;    // While `steps` is 0, a script goes on to its end or its horizon.
  std::int64_t known_end = 0;  // Its reference ended after this many steps, so it goes that far.
  std::vector<std::int64_t> turns;  // Each turn of the stretch takes this many steps.
  std::int64_t warm_up = 0;         // A script takes this many untimed steps first.
  StepRange counted;  // The first count of a stretch chooses the steps for later ones.
  std::int64_t turns_per_launch =
      0;                 // A launch takes this many windows, or 0 until the window is chosen.
  std::string estimate;  // The progress line shows this summary of the turns so far.

  [[nodiscard]] const ScaleSpec& scale() const { return suite->scales.at(result.key.scale); }
  [[nodiscard]] bool repeats_steps() const { return suite->sampling == Sampling::stretch; }

  [[nodiscard]] Side* side(Arm arm) const { return arm == Arm::base ? base : head; }
  [[nodiscard]] Measurement& measurement(Arm arm) {
    return arm == Arm::base ? result.base.value() : result;
  }

  // `reference` says what the base calls the case. Launches pair up by their index, so any
  // that were made without this side are dropped.
  void pair_with(Side& side, const Measurement& reference);
  void unpair();
  // Makes a script cover the same part of its job as an earlier measurement did.
  void cover_like(const Measurement& reference);

  // Returns whether to retry. One kill is forgiven, since anything on the machine may cause it.
  bool forgives(const Fault& fault);
  // A fault of the head ends the case. A fault of the base only leaves it unpaired.
  void fail(Arm arm, const Fault& fault);
};

}  // namespace trainbench::inline engine
