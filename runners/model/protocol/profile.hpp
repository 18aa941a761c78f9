// What one step does, as opposed to how long it takes. Every value is for one step: a workload with
// a period is profiled over a whole period and divided by its length.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/protocol/device_work.hpp"
#include "runners/model/protocol/evidence.hpp"

namespace trainbench::inline schema {

struct Work {
  double ops = 0;
  double flops = 0;
  double host_reads = 0;
  double allocated_bytes = 0;
  double peak_bytes = 0;
  std::optional<double> fused_flops;  // Older workers did not count this part of `flops`.
};

// The outermost calls of one operator, in one phase, on inputs of one form.
struct Operator {
  std::string phase;
  std::string name;
  std::vector<Shape> shapes;
  std::vector<Shape> strides;  // A contiguous input has an empty entry.
  Shape output;
  bool grad = false;
  bool fixed = false;    // The forward work has nothing to train, as in a frozen backbone.
  std::string location;  // Python workers give the user's file and line.
  double calls = 0;
  std::int64_t longest_run = 0;  // At most this many calls had only views between them.
  double seconds = 0;
  double copy_seconds = 0;  // This part of `seconds` went on copying tensors.
  double flops = 0;
  double bytes = 0;
  double host_reads = 0;
  std::string type;    // The dtype is that of its values.
  std::string module;  // Most of its time is spent in this module.
  bool layer = false;  // A library's module called it, and not the user's line itself.
  std::optional<Waste> waste;
};

// Time between operators, at one line of a Python function.
struct FunctionTime {
  std::string phase;
  std::string name;
  std::string location;
  double seconds = 0;
};

struct SlowStep {
  std::int64_t step = 0;
  double seconds = 0;
};

// A script declares no period, so it is measured over a stretch of its steps, numbered from 1.
struct Coverage {
  std::int64_t first = 0;
  std::int64_t last = 0;
  bool ended = false;  // The script took no step after `last`.
  double mean_seconds = 0;
  double median_seconds = 0;
  std::vector<SlowStep> slowest;
  std::map<std::string, double> percentiles;  // A job that does not train gets p50, p90 and p99.

  [[nodiscard]] std::int64_t steps() const { return last - first + 1; }
};

// Parallel arrays keep thousands of events small. Times are microseconds from the step's start.
struct Timeline {
  std::vector<std::string> names;
  std::vector<std::int64_t> name;
  std::vector<double> start;
  std::vector<double> duration;
  std::int64_t dropped = 0;
};

// One process of a job that has several. Its times are for one step.
struct Rank {
  std::int64_t rank = 0;
  double seconds = 0;
  double communication_seconds = 0;  // Time in collectives includes waiting for other ranks.
  std::optional<double> busy_share;
  std::optional<double> overlap_share;
  std::vector<PhaseTime> phases;
  double flops = 0;
};

// Steps of a script that ran with only a stack sampler attached, and so at their usual speed.
struct Undisturbed {
  double seconds = 0;
  Coverage coverage;
  std::int64_t samples = 0;  // The phases and lines get their shares from this many stack samples.
  std::vector<PhaseTime> phases;
  std::vector<LineTime> lines;  // The slowest comes first.
  std::map<std::string, double>
      library_lines;  // Time at the innermost line of a library's loop or model.
  std::vector<GrowingBlock> growing;
  double resident_bytes_a_step = 0;
  double written_bytes = 0;
  std::int64_t writing_steps = 0;
  std::string collecting_location;
  std::int64_t cores = 0;  // The process may use this many cores.
  std::optional<Compilations> compilations;
  std::optional<OtherThread> other_thread;  // It is the busiest that runs user Python.
  std::vector<Trial> trials;
};

struct Profile {
  double seconds = 0;  // Profiler overhead is included, unless times are scaled to `undisturbed`.
  std::vector<PhaseTime> phases;
  std::vector<Operator> operators;   // They are in order of first call.
  std::vector<std::string> batches;  // Each is the hash of one of an epoch's consecutive batches.
  std::vector<FunctionTime> functions;
  double collecting_seconds = 0;  // Python's garbage collector ran for this long.
  Shape resized;  // If a loader resizes, this is the stored height and width, then the batch's.
  std::optional<Coverage> coverage;
  double matmul_flops_per_second = 0;
  std::optional<DeviceWork> device;
  std::optional<Timeline> timeline;
  std::optional<Traced> traced;
  std::int64_t threads = 0;
  std::vector<ModuleTime> modules;
  std::optional<WasteReport> waste;
  std::optional<Undisturbed> undisturbed;
  std::map<std::string, std::string> sources;  // Maps each location to its source text.
  bool counts_only = false;                    // Its times are too rough for findings.
  std::optional<std::int64_t> rank;  // In a job with several ranks, this one was profiled.
};

}  // namespace trainbench::inline schema
