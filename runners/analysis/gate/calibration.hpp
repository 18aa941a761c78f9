// What a machine can resolve, from a long series of launches of identical code against itself.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runners/analysis/gate/rule.hpp"
#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

struct Calibration {
  std::string date;
  std::int64_t launches = 0;
  double drift = 0;
  // This is the worst case's standard deviation of a pair's ratio, beyond what its turns explain.
  std::optional<double> launch_deviation;
  // The series is cut into consecutive runs, each as long as the paired rule would have made it.
  std::int64_t runs = 0;
  std::int64_t false_alarms = 0;
  std::optional<double> seconds_to_pass;
  // These give the smallest planted slowdown that is caught 9 times in 10, and that run's time.
  std::optional<double> smallest_caught;
  std::optional<double> seconds_to_catch;
};

// Each case holds the head's launches and, as its old side, those of a second copy of the same
// code.
Calibration calibrate(const std::vector<CaseResult>& cases, Rule rule, double seconds_a_launch);

// A calibration sees minutes and a baseline lives for weeks, so a quiet one does not lower a drift
// that was seen before unless `forget` is set. Returns the drift that is now stored.
double store_calibration(const std::filesystem::path& baselines, const std::string& machine,
                         const std::string& suite, Calibration calibration, bool forget);

// Returns the suite's stored drift, or else the machine's largest, or else the default.
double drift_for(const std::filesystem::path& baselines, const Environment& environment,
                 const std::string& suite);

// Returns nothing unless this very suite has been calibrated.
std::optional<double> launch_deviation_for(const std::filesystem::path& baselines,
                                           const Environment& environment,
                                           const std::string& suite);

}  // namespace trainbench::inline analysis
