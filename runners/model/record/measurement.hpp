// All that one version of the code showed for one case. Today's code, old code that runs beside
// it and a stored baseline each have one, so the gate never needs to ask which it was given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/protocol/profile.hpp"
#include "runners/model/protocol/readings.hpp"
#include "runners/model/protocol/training.hpp"
#include "runners/system/machine/gpu.hpp"

namespace trainbench::inline schema {

using Launches = std::vector<std::vector<double>>;  // seconds a step, by launch and then by round

// Some consecutive steps of a script, which are numbered from 1.
struct StepRange {
  std::int64_t first = 0;
  std::int64_t steps = 0;
  bool operator==(const StepRange&) const = default;
};

// What a short budget may leave out of a case.
enum class Omission { steps, checks, counts, perturbed_runs };
constexpr auto names_of(Omission) { return std::array{"steps", "checks", "counts", "twins"}; }

struct Measurement {
  Status status = Status::ok;
  std::string message;
  bool declared = false;  // the suite declares that it may end with this status
  bool time_gated = true;
  CaseKey key;
  Settings conditions;  // sizes, data and suite version: these must match for cases to compare
  std::string origin;

  std::optional<double> seconds;
  std::optional<double> low;
  std::optional<double> high;
  std::optional<double> device_seconds;
  std::optional<double> setup_seconds;
  std::optional<double> first_step_seconds;
  std::optional<double> resident_bytes;  // at the peak, with its loader's processes
  std::vector<double> setups;            // these two by launch
  std::vector<double> residents;
  std::optional<double> samples;  // in a step
  std::optional<double> tokens;
  std::int64_t window = 0;     // steps in a sample
  std::int64_t job_steps = 0;  // for a workload that ends
  std::int64_t images = 0;     // in a step
  std::optional<std::int64_t> parameters;
  Launches launches;
  Launches windows;                      // where a launch is one mean, the windows that it is of
  std::vector<std::int64_t> turn_steps;  // the steps in each of those windows
  bool whole_launches =
      false;         // It did not fit beside the other side, so they were not interleaved.
  std::string seal;  // hash of `launches` as measured
  std::optional<Coverage> coverage;  // of the last launch, or of one that ended sooner
  std::optional<Aggregate> aggregate;
  std::vector<Rank> ranks;
  std::string step;  // of a script: what marks one, as --step takes it
  std::string step_name;
  std::optional<double> compile_seconds;  // the part of the set-up, where that is known

  std::optional<Work> work;
  std::optional<StepRange> counted;  // the steps of a script that `work` is of
  std::string uncounted;             // why its work could not be counted, if it could not
  std::vector<Omission> omitted;
  std::vector<Work> recounts;  // from further launches, where a count may vary by chance
  std::optional<DeviceMemory> device_memory;
  std::optional<GpuState> gpu;
  std::vector<Counter> counters;
  std::vector<CheckResult> checks;
  std::vector<std::string> warnings;
  std::optional<Profile> profile;
  std::optional<TrainingTrace> training;
  double rounding = 0;  // of the arithmetic that was observed; it is stored as part of `training`
  std::vector<TrainingTrace> perturbed_runs;  // never stored; see analysis/gate/same_training.hpp
};

// The length of the stretch of steps that was timed; 0 for a case that is sampled in windows.
std::int64_t steps_covered(const Measurement& measurement);
// The steps whose work was counted; none for a case that is sampled in windows.
StepRange steps_counted(const Measurement& measurement);

bool omits(const Measurement& measurement, Omission omission);
// Gives "the budget left out its checks and its counts", or nothing.
std::string omissions_text(const Measurement& measurement);

// One count, as each launch that counted gave it.
std::vector<double> values_of(const Measurement& measurement, double Work::* count);

// Neither `ok`, nor skipped, nor an end that its suite declares.
bool has_failed(const Measurement& measurement);

std::string seal_of(const Launches& launches);

}  // namespace trainbench::inline schema
