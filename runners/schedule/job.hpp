// A case on its way through a run.
#pragma once

#include <string>
#include <vector>

#include "runners/schedule/side.hpp"

namespace trainbench {

struct Job {
  CaseResult result;
  const SuiteSpec* suite = nullptr;
  Side* today = nullptr;
  Side* old = nullptr;    // the code that it alternates with, for as long as that works
  std::size_t group = 0;  // cases joined by contrasts alternate, and stay in one shard
  std::string process;    // only cases that agree on this may share a process

  bool alone = false;  // it cannot be live beside others, so whole launches alternate
  bool old_inspected = false;
  bool twin_failed = false;
  bool finished = false;
  std::int64_t steps = 0;    // of a stretch; 0 leaves the choice to the worker
  std::int64_t warm_up = 0;  // untimed steps of a script before that
  std::int64_t rounds = 0;   // 0 until the window is chosen
  std::vector<double> first_steps;
  std::vector<double> device_seconds;

  [[nodiscard]] const ScaleSpec& scale() const { return suite->scales.at(result.key.scale); }

  // `reference` says what the old side calls the case. Launches pair up by their index, so any
  // that were made without this side are dropped.
  void pair_with(Side& side, const Measurement& reference);
  void unpair();

  // Whether to try again. One kill may be the work of anything on the machine.
  bool forgives(const Fault& fault);
  void fail(const Fault& fault);
  void lose_old_side(const Fault& fault);
};

}  // namespace trainbench
