// What one step does, as opposed to how long it takes. Every figure is for one step: a workload
// with a period is profiled over a whole period and divided by its length.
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
  std::optional<double> fused_flops;  // the part of `flops` that older workers did not count
};

using Shape = std::vector<std::int64_t>;

// The outermost calls of one operator, in one phase, on inputs of one form.
struct Operator {
  std::string phase;
  std::string name;
  std::vector<Shape> shapes;
  std::vector<Shape> strides;  // empty for a contiguous input
  Shape output;
  bool grad = false;
  bool fixed = false;    // forward work with nothing to learn, as in a frozen backbone
  std::string location;  // for Python, the user's file and line
  double calls = 0;
  std::int64_t longest_run = 0;  // calls with nothing but views between them
  double seconds = 0;
  double copy_seconds = 0;  // the part of `seconds` spent copying tensors
  double flops = 0;
  double bytes = 0;
  double host_reads = 0;
  std::string type;    // of its values
  std::string module;  // in which most of its time is
  bool layer = false;  // a library's module called it, and not the user's line itself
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
  bool ended = false;  // the script took no step after `last`
  double mean_seconds = 0;
  double median_seconds = 0;
  std::vector<SlowStep> slowest;
  std::map<std::string, double> percentiles;  // p50, p90 and p99, where steps do not train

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
  double communication_seconds = 0;  // inside collectives, which includes waiting for the others
  std::optional<double> busy_share;
  std::optional<double> overlap_share;
  std::vector<PhaseTime> phases;
  double flops = 0;
};

// Steps of a script that nothing observed but a sampler of its stack.
struct Undisturbed {
  double seconds = 0;
  Coverage coverage;
  std::int64_t samples = 0;  // of the stack, which give the phases and the lines their shares
  std::vector<PhaseTime> phases;
  std::vector<LineTime> lines;  // the slowest first
  std::vector<GrowingBlock> growing;
  double resident_bytes_a_step = 0;
  double written_bytes = 0;
  std::int64_t writing_steps = 0;
  std::string collecting_location;
  std::int64_t cores = 0;  // that it may use
  std::optional<Compilations> compilations;
  std::optional<OtherThread> other_thread;  // the busiest that runs the user's Python
  std::vector<Trial> trials;
};

struct Profile {
  double seconds = 0;  // under the profiler, unless its times are scaled to `undisturbed`
  std::vector<PhaseTime> phases;
  std::vector<Operator> operators;   // in order of first call
  std::vector<std::string> batches;  // hashes of consecutive batches within one epoch
  std::vector<FunctionTime> functions;
  double collecting_seconds = 0;  // in Python's garbage collector
  Shape resized;                  // by a loader: the stored height and width, then the batch's
  std::optional<Coverage> coverage;
  double matmul_flops_per_second = 0;
  std::optional<DeviceWork> device;
  std::optional<Timeline> timeline;
  std::optional<Traced> traced;
  std::int64_t threads = 0;
  std::vector<ModuleTime> modules;
  std::optional<WasteReport> needs;
  std::optional<Undisturbed> undisturbed;
  std::map<std::string, std::string> sources;  // the text of each location
  bool counts_only = false;                    // Its times are too rough for findings.
  std::optional<std::int64_t> rank;            // whose it is, in a job with several
};

}  // namespace trainbench::inline schema
