// What an accelerator does in one step, and what a profiler's trace shows of the host beside it.
#pragma once

#include <cstdint>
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
enum class Idleness { loader, copies, synchronise, host, queued };
constexpr auto names_of(Idleness) {
  return std::array{"loader", "copies", "synchronise", "host", "queued"};
}

struct IdleTime {
  Idleness cause = Idleness::host;
  double seconds = 0;
  std::string phase;  // of the host, for most of that time
};

struct Kernel {
  std::string name;
  std::string phase;
  std::string launched_by;  // the outermost operator
  double calls = 0;
  double seconds = 0;
};

// All but the first two figures come from a trace. Each list has the longest first.
struct DeviceWork {
  double bytes_to_device = 0;
  double bytes_to_host = 0;
  std::optional<double> kernel_seconds;
  std::optional<double> kernel_launches;
  std::optional<double> synchronisations;
  std::string waits_most_in;  // an operator, or a call of the runtime
  std::string name;
  std::optional<double> busy_share;     // from its first work to its last
  std::optional<double> overlap_share;  // of communication, during which another kernel runs
  double seconds = 0;                   // busy and idle together
  double copy_seconds = 0;              // copying to or from the host, and doing nothing else
  double exposed_seconds = 0;           // communicating, and doing nothing else
  std::vector<IdleTime> idle;
  std::vector<PhaseTime> phases;  // kernels' time, by the phase that launched them
  std::vector<Kernel> kernels;
};

// For a timeline: how much of each of its equal slices one thing fills.
struct Strip {
  std::string lane;  // "host", "device" or "idle"
  std::string name;
  std::vector<std::int64_t> percent;
};

struct Traced {
  std::int64_t steps = 0;  // 0 if there are no marks, and then the whole trace is the step
  bool ends_with_empty_step = false;  // as when the loop ends while the profiler still records
  double seconds = 0;
  double communication_seconds = 0;
  std::vector<PhaseTime> phases;  // of the host
  double drawn_seconds = 0;
  std::vector<Strip> strips;
};

}  // namespace trainbench::inline schema
