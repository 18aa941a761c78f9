// The things that bench measures and judges about a case.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "runners/model/protocol/job.hpp"
#include "runners/model/protocol/profile.hpp"
#include "runners/model/protocol/readings.hpp"

namespace trainbench::inline schema {

enum class MetricKind {
  presence,  // The case must be there, run, and be the same workload.
  time,
  count,    // A step's work is counted exactly.
  counter,  // The workload reports these itself.
  check,
  measured,  // bench measures these in every timed launch.
  training,  // Both sides should train the same.
};
constexpr auto names_of(MetricKind) {
  return std::array{"presence", "time", "count", "counter", "check", "figure", "training"};
}

struct MetricSpec;

struct Metric {
  MetricKind kind = MetricKind::time;
  std::string name = "time";  // Presence has this name too, because readers of format 1 expect it.
  bool operator==(const Metric&) const = default;

  static Metric presence() { return {.kind = MetricKind::presence}; }

  // A case's leading verdict is on time, or on presence where there is no time to judge.
  [[nodiscard]] bool is_primary() const {
    return kind == MetricKind::presence || kind == MetricKind::time;
  }
  [[nodiscard]] std::string name_in_policy() const {
    return kind == MetricKind::presence ? "presence" : name;
  }
  [[nodiscard]] std::string format(double value) const;  // The text includes the unit.
  // A metric that bench does not define, such as a counter, gets a default-constructed spec.
  [[nodiscard]] const MetricSpec& spec() const;
};

enum class CountRole {
  none,
  compute,  // It matters through time alone, so paired timing can excuse it.
  stall,    // It may cost nothing here and much on a GPU, so any increase counts.
  memory,   // It holds for one machine, and need not repeat exactly.
};

// Defines a count or a measured metric. A name that ends in _seconds or _bytes gives the unit.
struct MetricSpec {
  const char* name = "";               // Policies, verdicts and a record's cases use this name.
  const char* words = "";              // Messages use these.
  const char* launches_key = nullptr;  // A record keeps each launch's value under this key.
  Better better = Better::neither;     // With `neither`, it is shown and never judged.
  bool gated = false;                  // Any other is judged only where a policy rule names it.
  bool drifts = false;                 // The value drifts with the machine's speed.
  bool traced = false;                 // Only a trace of the device shows it.
  double deviation = 0;                // It is set if launches vary far more than in step time.
  double slack = 0;                    // A difference this small is ignored.
  std::optional<SegmentKind> segment;
  double Work::* count = nullptr;  // Only a count has this.
  CountRole role = CountRole::none;
  bool never_zero = false;  // If set, a value of 0 means that it was not counted.

  operator Metric() const {  // NOLINT(google-explicit-constructor)
    return {count != nullptr ? MetricKind::count : MetricKind::measured, name};
  }
};

namespace metrics {

inline constexpr MetricSpec host_reads{.name = "host_reads",
                                       .better = Better::lower,
                                       .count = &Work::host_reads,
                                       .role = CountRole::stall};
inline constexpr MetricSpec flops{
    .name = "flops", .better = Better::lower, .count = &Work::flops, .role = CountRole::compute};
inline constexpr MetricSpec ops{.name = "ops",
                                .better = Better::lower,
                                .count = &Work::ops,
                                .role = CountRole::compute,
                                .never_zero = true};
inline constexpr MetricSpec peak_bytes{.name = "peak_bytes",
                                       .better = Better::lower,
                                       .slack = 1 << 20,
                                       .count = &Work::peak_bytes,
                                       .role = CountRole::memory,
                                       .never_zero = true};
inline constexpr std::array counts{host_reads, flops, ops, peak_bytes};

inline constexpr MetricSpec sample_rate{.name = "samples_per_second",
                                        .words = "samples a second",
                                        .better = Better::higher,
                                        .drifts = true};
inline constexpr MetricSpec token_rate{.name = "tokens_per_second",
                                       .words = "tokens a second",
                                       .better = Better::higher,
                                       .drifts = true};
// The peak RSS includes the loader's processes.
inline constexpr MetricSpec host_memory{.name = "resident_bytes",
                                        .words = "resident memory",
                                        .launches_key = "residents",
                                        .better = Better::lower,
                                        .gated = true,
                                        .deviation = 0.02};
inline constexpr MetricSpec device_memory{.name = "device_bytes",
                                          .words = "device memory",
                                          .launches_key = "device_peaks",
                                          .better = Better::lower,
                                          .gated = true,
                                          .deviation = 0.01};
inline constexpr MetricSpec setup{.name = "setup_seconds",
                                  .words = "set-up without imports",
                                  .launches_key = "setups",
                                  .better = Better::lower,
                                  .drifts = true,
                                  .deviation = 0.15};

constexpr MetricSpec for_segment(SegmentKind kind, const char* name, const char* words) {
  return {.name = name,
          .words = words,
          .better = Better::lower,
          .gated = true,
          .drifts = true,
          .deviation = 0.1,
          .segment = kind};
}
// Unlike `setup`, this includes the imports and the interpreter's start.
inline constexpr auto startup = for_segment(SegmentKind::setup, "startup_seconds", "set-up");
inline constexpr auto compiling = for_segment(SegmentKind::compile, "compile_seconds", "compiling");
inline constexpr auto steps = for_segment(SegmentKind::steps, "steps_seconds", "training steps");
inline constexpr auto evaluation =
    for_segment(SegmentKind::evaluation, "evaluation_seconds", "evaluation");
inline constexpr auto checkpoints =
    for_segment(SegmentKind::checkpoint, "checkpoint_seconds", "checkpoint");
inline constexpr auto other =
    for_segment(SegmentKind::other, "other_seconds", "other work between steps");
inline constexpr auto shutdown = for_segment(SegmentKind::shutdown, "shutdown_seconds", "shutdown");
inline constexpr MetricSpec job{.name = "job_seconds",
                                .words = "the whole job",
                                .better = Better::lower,
                                .gated = true,
                                .drifts = true};

inline constexpr MetricSpec first_step{.name = "first_step_seconds", .words = "first step"};
inline constexpr MetricSpec device_time{.name = "device_seconds", .words = "on device"};
// These two come from a trace, so a side has one value however often it is launched.
inline constexpr MetricSpec device_work{.name = "device_busy_seconds",
                                        .words = "device work a step",
                                        .better = Better::lower,
                                        .drifts = true,
                                        .traced = true};
inline constexpr MetricSpec kernel_launches{.name = "kernel_launches",
                                            .words = "kernel launches a step",
                                            .better = Better::lower,
                                            .traced = true};
inline constexpr std::array measured{sample_rate, token_rate,     host_memory, device_memory, setup,
                                     first_step,  device_time,    startup,     compiling,     steps,
                                     evaluation,  checkpoints,    other,       shutdown,      job,
                                     device_work, kernel_launches};

constexpr const MetricSpec& of_segment(SegmentKind kind) {
  return *std::ranges::find(measured, kind, &MetricSpec::segment);
}

}  // namespace metrics

// Returns the kind that a name has unless a record says otherwise.
MetricKind usual_kind(std::string_view name);

}  // namespace trainbench::inline schema
