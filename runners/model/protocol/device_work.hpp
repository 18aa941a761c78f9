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
  std::string phase;  // The host was in this phase for most of that time.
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
  double seconds = 0;                   // Busy and idle time both count.
  double copy_seconds = 0;  // The device does nothing but copy to or from the host for this long.
  double exposed_seconds = 0;  // The device does nothing but communicate for this long.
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
  double communication_seconds = 0;
  std::vector<PhaseTime> phases;  // The phases are the host's.
  double drawn_seconds = 0;
  std::vector<Strip> strips;
};

}  // namespace trainbench::inline schema
