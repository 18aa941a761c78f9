// What a PyTorch profiler trace says happened, without all that is not needed to explain a step.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline analysis {

inline constexpr std::size_t max_trace_events = 40'000'000;

// Times are in microseconds.
struct Event {
  double start = 0;
  double end = 0;
  std::int64_t correlation = 0;  // shared by a call and the device's work that it asked for
  std::uint32_t name = 0;        // an index into the recording's names
  std::uint32_t place = 0;       // a number for its thread, or for its device
};

enum class Activity : std::uint8_t { kernel, collective, copy_in, copy_out, other_memory };

struct DeviceEvent : Event {
  Activity activity = Activity::kernel;
  double bytes = 0;
};

// Each list is in order of start, and of two that start together the longer comes first.
struct Recording {
  std::vector<std::string> names;
  std::vector<Event> ranges;  // on the host: operators and annotations
  std::vector<Event> calls;   // on the host: into the device's runtime or driver
  std::vector<DeviceEvent> work;
  std::string device;
  std::optional<std::int64_t> rank;
  std::int64_t world_size = 0;  // 0 if it does not say
};

// Of several devices it keeps the busiest. Throws InputError, which does not name the file.
Recording read_recording(const std::filesystem::path& path);

}  // namespace trainbench::inline analysis
