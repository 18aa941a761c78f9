// The events of a PyTorch profiler trace that are needed to explain a step.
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
  std::int64_t correlation = 0;  // A call shares this with the device's work that it launched.
  std::uint32_t name = 0;        // This indexes the recording's names.
  std::uint32_t place = 0;       // Each thread and each device has a number.
};

struct Range : Event {
  std::uint32_t inputs = 0;  // This indexes the recording's inputs.
};

struct DeviceProperties {
  std::string name;
  double major = 0;
  double minor = 0;
  double multiprocessors = 0;
};

enum class Activity : std::uint8_t { kernel, collective, copy_in, copy_out, other_memory };

struct DeviceEvent : Event {
  Activity activity = Activity::kernel;
  double bytes = 0;
};

// Each list is in order of start, and of two that start together the longer comes first.
struct Recording {
  std::vector<std::string> names;
  // Each holds the members of a JSON object: "dims", "types", "strides" and "values" of one call's
  // arguments. The first is empty, and stands for a call whose inputs were not recorded.
  std::vector<std::string> inputs{""};
  std::vector<Range> ranges;  // The host ran these operators and annotations.
  std::vector<Event> calls;   // The host made these calls into the device's runtime or driver.
  std::vector<DeviceEvent> work;
  DeviceProperties device;
  std::vector<std::string> warnings;
  std::optional<std::int64_t> rank;
  std::int64_t world_size = 0;  // It is 0 if the trace does not say.
};

// Keeps only the busiest device. Throws InputError, which does not name the file.
Recording read_recording(const std::filesystem::path& path);

}  // namespace trainbench::inline analysis
