#include "runners/system/machine/gpu.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "runners/system/machine/nvml.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline sys {
namespace {

constexpr nvml::Result not_available = -1;

template <typename... Arguments>
nvml::Result call_in(void* library, const char* name, Arguments... arguments) {
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function == nullptr) return not_available;
  return reinterpret_cast<nvml::Result (*)(Arguments...)>(function)(arguments...);
}

// NVML is loaded once, and stays initialised until the process ends.
void* library() {
  static void* const handle = [] {
    void* opened = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    return call_in(opened, "nvmlInit_v2") == nvml::success ? opened : nullptr;
  }();
  return handle;
}

// Calls a function whose last argument receives its answer.
template <typename Answer, typename... Arguments>
std::optional<Answer> ask(const char* name, Arguments... arguments) {
  Answer answer{};
  if (call_in(library(), name, arguments..., &answer) != nvml::success) return std::nullopt;
  return answer;
}

template <typename... Arguments>
std::optional<std::string> ask_text(const char* name, Arguments... arguments) {
  std::array<char, nvml::text_bytes> text{};
  if (call_in(library(), name, arguments..., text.data(), nvml::text_bytes) != nvml::success)
    return std::nullopt;
  return text.data();
}

// From Ampere on the plain reading is an average over a second, and cases alternate faster.
std::optional<unsigned> power_in_milliwatts(nvml::Device device) {
  nvml::FieldValue now{.field = nvml::instant_power_field};
  call_in(library(), "nvmlDeviceGetFieldValues", device, 1, &now);
  if (now.result == nvml::success && now.type == nvml::unsigned_int_type) return now.value;
  return ask<unsigned>("nvmlDeviceGetPowerUsage", device);
}

}  // namespace

std::optional<Gpu> Gpu::find(const std::string& uuid) {
  if (uuid.empty()) return std::nullopt;
  const auto device = ask<nvml::Device>("nvmlDeviceGetHandleByUUID", uuid.c_str());
  return device ? std::optional(Gpu(*device)) : std::nullopt;
}

std::vector<Gpu> Gpu::all() {
  std::vector<Gpu> gpus;
  const unsigned count = ask<unsigned>("nvmlDeviceGetCount_v2").value_or(0);
  for (unsigned i = 0; i < count; ++i) {
    if (const auto device = ask<nvml::Device>("nvmlDeviceGetHandleByIndex_v2", i))
      gpus.push_back(Gpu(*device));
  }
  return gpus;
}

std::map<std::string, std::string> Gpu::describe() const {
  std::map<std::string, std::string> details;
  if (const auto name = ask_text("nvmlDeviceGetName", device_)) details["gpu"] = *name;
  if (const auto driver = ask_text("nvmlSystemGetDriverVersion")) details["driver"] = *driver;
  if (const auto clock = ask<unsigned>("nvmlDeviceGetMaxClockInfo", device_, nvml::sm_clock)) {
    details["gpu_max_clock"] = fmt::format("{} MHz", *clock);
  }
  if (const auto milliwatts = ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit", device_)) {
    details["gpu_power_limit"] = fmt::format("{} W", *milliwatts / 1000);
  }
  if (admits_one_process()) details["gpu_mode"] = "exclusive";
  return details;
}

GpuState Gpu::read() const {
  GpuState state{.clock_mhz = ask<unsigned>("nvmlDeviceGetClockInfo", device_, nvml::sm_clock),
                 .readings = 1};
  if (const auto milliwatts = power_in_milliwatts(device_)) state.watts = *milliwatts / 1e3;
  auto reasons = ask<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons", device_);
  // Older drivers have the same call under another name.
  if (!reasons)
    reasons = ask<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons", device_);
  for (const auto& [bit, cause] : nvml::throttles) {
    if ((reasons.value_or(0) & bit) != 0) state.throttling.emplace_back(cause);
  }
  state.throttled_readings = state.throttling.empty() ? 0 : 1;
  return state;
}

unsigned Gpu::processes() const {
  // Given an empty buffer, NVML reports how many processes there are.
  unsigned count = 0;
  const auto result = call_in(library(), "nvmlDeviceGetComputeRunningProcesses_v3", device_, &count,
                              static_cast<void*>(nullptr));
  return result == nvml::insufficient_size ? count : 0;
}

bool Gpu::admits_one_process() const {
  return ask<unsigned>("nvmlDeviceGetComputeMode", device_) == nvml::exclusive_process_mode;
}

void add_reading(GpuState& all, const GpuState& reading) {
  if (!all.clock_mhz || (reading.clock_mhz && reading.clock_mhz < all.clock_mhz))
    all.clock_mhz = reading.clock_mhz;
  all.watts = std::max(all.watts, reading.watts);
  all.readings += reading.readings;
  all.throttled_readings += reading.throttled_readings;
  all.other_processes = std::max(all.other_processes, reading.other_processes);
  for (const auto& cause : reading.throttling) {
    if (std::ranges::count(all.throttling, cause) == 0) all.throttling.push_back(cause);
  }
}

std::vector<std::string> warnings_about(const GpuState& state) {
  std::vector<std::string> warnings;
  if (!state.throttling.empty()) {
    warnings.push_back(
        fmt::format("the GPU was throttled ({}), so these times may not be its usual ones",
                    fmt::join(state.throttling, "; ")));
  }
  if (state.other_processes > 0) {
    warnings.push_back(
        fmt::format("the GPU was shared with {}; see nvidia-smi",
                    counted(state.other_processes, "other process", "other processes")));
  }
  return warnings;
}

}  // namespace trainbench::inline sys
