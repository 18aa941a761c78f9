// All that one version of the code showed for one case. The head, old code that runs beside
// it and a stored baseline each have one, so the gate never needs to ask which it was given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/protocol/profile.hpp"
#include "runners/model/protocol/readings.hpp"
#include "runners/model/protocol/training.hpp"
#include "runners/model/record/job.hpp"
#include "runners/model/record/series.hpp"
#include "runners/system/machine/gpu.hpp"

namespace trainbench::inline schema {

// The values are seconds a step, indexed by launch and then by round.
using Launches = std::vector<std::vector<double>>;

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
  bool status_expected = false;  // The suite declares that the case may end with this status.
  bool time_gated = true;
  CaseKey key;
  Settings conditions;  // Sizes, data and suite version must match for cases to compare.
  std::string origin;

  std::optional<double> seconds;
  std::optional<double> low;
  std::optional<double> high;
  SeriesSet series;               // These are the counters and the measured metrics.
  std::optional<double> samples;  // Samples and tokens are counted per step.
  std::optional<double> tokens;
  std::int64_t steps_per_turn = 0;  // A timed sample has this many steps.
  std::int64_t job_steps = 0;       // Only a workload that ends has this.
  std::int64_t images = 0;          // A step takes this many images.
  std::optional<std::int64_t> parameters;
  Launches launches;
  Launches turn_seconds;  // Where a launch is reduced to one mean, these are the windows behind it.
  std::vector<std::int64_t> turn_steps;  // Each of those windows has this many steps.
  bool ran_sequentially = false;  // The sides did not fit together, so they were not interleaved.
  std::string checksum;           // A checksum of `launches` reveals later edits.
  std::optional<Coverage> coverage;  // It describes the last launch, or one that ended sooner.
  Job job;
  std::optional<Aggregate> aggregate;
  std::vector<Rank> ranks;
  std::string step;  // A script says what marks a step, in the syntax of --step.
  std::string step_name;

  std::optional<Work> work;
  std::optional<StepRange> counted;  // `work` was counted over these steps of a script.
  std::string uncounted;  // This says why the work could not be counted, if it could not.
  std::vector<Omission> omitted;
  std::vector<Work> recounts;  // Further launches count again where a count may vary at random.
  std::optional<DeviceMemory> device_memory;
  std::optional<GpuState> gpu;
  std::vector<CheckResult> checks;
  std::vector<std::string> warnings;
  std::optional<Profile> profile;
  std::optional<TrainingTrace> training;
  double rounding = 0;  // The observed rounding error is stored as part of `training`.
  std::vector<TrainingTrace> perturbed_runs;  // They are never stored; see same_training.hpp.
};

// Returns the length of the timed stretch of steps, or 0 for a case that is sampled in windows.
std::int64_t steps_covered(const Measurement& measurement);
// Returns whether a script ran to its own end.
bool has_ended(const Measurement& measurement);
// Returns the new data in a step: the steps taken in an environment, or else the model's samples.
std::optional<double> samples_a_step(const Measurement& measurement);

bool omits(const Measurement& measurement, Omission omission);
// Gives "the budget left out its checks and its counts", or nothing.
std::string omissions_text(const Measurement& measurement);

// Returns any metric but time in one form, whether it is stored, counted or worked out from others.
std::optional<Series> series_of(const Measurement& measurement, const Metric& metric);
std::optional<double> value_of(const Measurement& measurement, const Metric& metric);
// Returns the value in each launch that has one.
std::vector<double> values_of(const Measurement& measurement, const Metric& metric);

// A case has failed unless it is `ok`, was skipped, or ended as its suite declares.
bool has_failed(const Measurement& measurement);

std::string checksum_of(const Launches& launches);

}  // namespace trainbench::inline schema
