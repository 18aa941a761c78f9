// A case on its way through a run.
#pragma once

#include <string>
#include <vector>

#include "runners/engine/schedule/side.hpp"

namespace trainbench::inline engine {

// The two sides of a job.
enum class Arm { today, old };

struct CaseRun {
  CaseResult result;
  const SuiteSpec* suite = nullptr;
  Side* today = nullptr;
  Side* old = nullptr;    // the code that it alternates with, for as long as that works
  std::size_t group = 0;  // cases joined by contrasts alternate, and stay in one shard
  std::string process;    // only cases that agree on this may share a process

  bool alone = false;      // it cannot be live beside others, so whole launches alternate
  bool inspected = false;  // Its checks and its counts have had their turn.
  bool old_inspected = false;
  bool finished = false;
  std::int64_t steps = 0;           // of a stretch; 0 until the first launch has chosen
  std::vector<std::int64_t> turns;  // the steps in each turn of that stretch
  std::int64_t warm_up = 0;         // untimed steps of a script before that
  StepRange counted;                // of a stretch; empty until the first count has chosen
  std::int64_t rounds = 0;          // of a case in windows; 0 until the window is chosen
  std::string estimate;             // what its turns have shown so far, in words
  std::vector<double> first_steps;
  std::vector<double> device_seconds;

  [[nodiscard]] const ScaleSpec& scale() const { return suite->scales.at(result.key.scale); }
  [[nodiscard]] bool is_stretch() const { return suite->sampling == Sampling::stretch; }

  [[nodiscard]] Side* side(Arm arm) const { return arm == Arm::old ? old : today; }
  [[nodiscard]] Measurement& measurement(Arm arm) {
    return arm == Arm::old ? result.old.value() : result;
  }

  // `reference` says what the old side calls the case. Launches pair up by their index, so any
  // that were made without this side are dropped.
  void pair_with(Side& side, const Measurement& reference);
  void unpair();

  // Whether to try again. One kill may be the work of anything on the machine.
  bool forgives(const Fault& fault);
  // A fault of today's side ends the job. One of the old side leaves the job unpaired.
  void fail(Arm arm, const Fault& fault);
};

}  // namespace trainbench::inline engine
