// Measures identical code against itself, to learn what this machine can resolve.
#pragma once

#include <set>

#include "runners/analysis/gate/calibration.hpp"
#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

// Two runs of six launches each show the drift between runs.
inline constexpr int least_calibration_launches = 12;

struct CalibrationRequest {
  TargetSet target_set;
  Selection selection;
  std::int64_t steps = 0;  // Only a case that is sampled as a stretch uses this.
  std::filesystem::path baselines;
  double threshold = default_threshold;
  Seconds budget{};  // All suites share the budget.
  int launches = 0;  // The budget may end the calibration sooner.
  bool forget = false;
  std::set<std::string> renewed;  // Another job has just calibrated these, so `forget` spares them.
};

struct CalibratedSuite {
  std::string name;
  std::optional<Calibration> found;  // Nothing is found if no case ran.
  double stored_drift = 0;
};

struct Calibrated {
  Environment environment;
  std::vector<CalibratedSuite> suites;
  Exit exit = Exit::passed;
};

// Stores each suite's calibration as soon as it has it.
Calibrated calibrate_machine(CalibrationRequest request, const ProgressSink& sink = {});

}  // namespace trainbench::inline engine
