// A workload that has been set up and warmed, and the windows that time it.
#pragma once

#include <string>

#include <benchmark/benchmark.h>

#include "runners/suite/suite.hpp"

namespace trainbench {

class TimedCase {
 public:
  // Builds the workload and takes its first step; both are timed apart from the windows.
  explicit TimedCase(const Case& c);

  [[nodiscard]] const Prepared& prepared() const { return prepared_; }

  // Serves as the body of a Google Benchmark function, and times one window of at least the state's
  // iterations.
  Sample run(benchmark::State& state);

  // Times one window of `steps` steps, through Google Benchmark.
  Sample sample(std::int64_t steps);

 private:
  Sample window(std::int64_t steps);

  c10::Device device_;
  Workload workload_;
  Prepared prepared_;
  std::int64_t resident_bytes_ = 0;  // The case holds this many bytes on the device between steps.
  std::int64_t captured_bytes_ = 0;  // A replay allocates nothing, so its peak is the capture's.
  double last_step_seconds_ = 0;
  int windows_taken_ = 0;
};

// Returns the shortest window of at least `steps` steps that suits the period and min_steps.
std::int64_t window_for(const Workload& workload, std::int64_t steps = 1);

}  // namespace trainbench
