// Measures identical code against itself, to learn what this machine can resolve.
#pragma once

#include <set>

#include "runners/analysis/gate/calibration.hpp"
#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

inline constexpr int least_calibration_launches = 12;  // two runs of six, for a drift between them

struct CalibrationRequest {
  TargetSet target;
  Selection selection;
  std::int64_t steps = 0;  // of a stretch
  std::filesystem::path baselines;
  double threshold = default_threshold;
  Seconds budget{};  // for all suites together
  int launches = 0;  // at most
  bool forget = false;
  std::set<std::string> renewed;  // suites that another job has just calibrated, and shares
};

struct CalibratedSuite {
  std::string name;
  std::optional<Calibration> found;  // nothing if no case ran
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
