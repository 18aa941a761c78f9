// What an accelerator does in one step, and what a profiler's trace shows of the host beside it.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "runners/system/text/names.hpp"

namespace trainbench::inline schema {

struct PhaseTime {
  std::string name;
  double seconds = 0;
  std::string location;
};

// analysis/traces/idle.hpp says how these are told apart.
enum class Idleness {
  loader,
  copies,
  synchronise,
  host,
  queued,
  allocator,
  new_shapes,
  blocking_launches,
  compiler
};
constexpr auto names_of(Idleness) {
  return std::array{"loader",    "copies",     "synchronise",       "host",    "queued",
                    "allocator", "new_shapes", "blocking_launches", "compiler"};
}

struct IdleTime {
  Idleness cause = Idleness::host;
  double seconds = 0;
  std::string phase;   // The host was in this phase for most of that time.
  std::string during;  // The host was in this operator for much of that time, if in any one.
};

// A card's peak rates. Those of its types are in FLOP/s, and `tf32` is 0 where it has no such mode.
struct Peaks {
  double half = 0;
  double tf32 = 0;
  double float32 = 0;
  double bytes_per_second = 0;
};

enum class OperatorClass {
  other,
  matmul,
  convolution,
  attention,
  normalisation,
  elementwise,
  multi_tensor,
  compiled
};
constexpr auto names_of(OperatorClass) {
  return std::array{"other",         "matmul",      "convolution",  "attention",
                    "normalisation", "elementwise", "multi_tensor", "compiled"};
}

enum class Layout { unknown, channels_first, channels_last };
constexpr auto names_of(Layout) { return std::array{"unknown", "channels_first", "channels_last"}; }

using Shape = std::vector<std::int64_t>;

inline std::int64_t values_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

// The device's work for one operator, in one phase, on inputs of one form.
struct DeviceOperator {
  std::string phase;
  std::string name;
  OperatorClass kind = OperatorClass::other;
  std::vector<Shape> shapes;
  std::string type;
  Layout layout = Layout::unknown;
  std::int64_t odd_width = 0;      // A row of this many values is not aligned for the tensor cores.
  bool in_math_attention = false;  // scaled_dot_product_attention had no fused kernel to use.
  std::string kernel;              // This one takes most of its time.
  double calls = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  std::optional<double> floor_seconds;  // The card could not do the work in less.
  double layout_seconds = 0;            // This part of `seconds` only changes a memory format.
  double fusable_seconds = 0;           // This part would go if its neighbours were one kernel.

  [[nodiscard]] double gap() const { return seconds - floor_seconds.value_or(seconds); }
};

struct Kernel {
  std::string name;
  std::string phase;
  std::string launched_by;  // The outermost operator is named.
  double calls = 0;
  double seconds = 0;
};

// All but the two byte counts come from a trace. Each list has the longest first.
struct DeviceWork {
  double bytes_to_device = 0;
  double bytes_to_host = 0;
  std::optional<double> kernel_seconds;
  std::optional<double> kernel_launches;
  std::optional<double> synchronisations;
  std::string waits_most_in;  // An operator or a runtime call is named.
  std::string name;
  std::optional<double> busy_share;     // It is measured from the device's first work to its last.
  std::optional<double> overlap_share;  // Another kernel runs during this share of communication.
  double busy_seconds = 0;              // A step launches this much work, whenever that runs.
  double seconds = 0;                   // Busy and idle time both count.
  double copy_seconds = 0;  // The device does nothing but copy to or from the host for this long.
  double exposed_seconds = 0;   // The device does nothing but communicate for this long.
  double pageable_seconds = 0;  // Copies from memory that is not pinned take this long.
  std::optional<Peaks> peaks;
  std::vector<DeviceOperator> operators;
  std::vector<IdleTime> idle;
  std::vector<PhaseTime> phases;  // Kernel time is charged to the phase that launched it.
  std::vector<Kernel> kernels;
};

// One row of a timeline, which says how much of each equal slice an activity fills.
struct Strip {
  std::string lane;  // "host", "device" or "idle"
  std::string name;
  std::vector<std::int64_t> percent;
};

struct Traced {
  std::int64_t steps = 0;  // With no step marks this is 0, and the whole trace is one step.
  bool ends_with_empty_step = false;  // The loop ended while the profiler still recorded.
  double seconds = 0;
  double profiler_seconds = 0;  // The profiler itself is estimated to take this part of them.
  double communication_seconds = 0;
  std::vector<PhaseTime> phases;  // The phases are the host's.
  double drawn_seconds = 0;
  std::vector<Strip> strips;
};

}  // namespace trainbench::inline schema
