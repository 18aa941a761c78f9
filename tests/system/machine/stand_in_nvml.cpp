// A stand-in for libnvidia-ml.so.1 with one card. Variables named NVML_* set what it reports.
// Where nvml.h can be had, the compiler holds these functions and bench's constants to it.
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "runners/system/machine/nvml.hpp"

namespace ours = trainbench::nvml;

// NOLINTBEGIN(readability-identifier-naming): these are NVML's names
#if __has_include(<nvml.h>)
#include <nvml.h>
static_assert(ours::success == NVML_SUCCESS &&
              ours::insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(ours::sm_clock == NVML_CLOCK_SM &&
              ours::exclusive_process_mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
static_assert(ours::text_bytes >= NVML_DEVICE_NAME_V2_BUFFER_SIZE &&
              ours::text_bytes >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
static_assert(ours::throttles[0].bit == nvmlClocksEventReasonSwPowerCap);
static_assert(ours::throttles[1].bit == nvmlClocksThrottleReasonHwSlowdown);
static_assert(ours::throttles[2].bit == nvmlClocksEventReasonSwThermalSlowdown);
static_assert(ours::throttles[3].bit == nvmlClocksThrottleReasonHwThermalSlowdown);
static_assert(ours::throttles[4].bit == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
static_assert(sizeof(nvmlReturn_t) == sizeof(ours::Result) &&
              sizeof(nvmlComputeMode_t) == sizeof(unsigned));
static_assert(ours::instant_power_field == NVML_FI_DEV_POWER_INSTANT &&
              ours::unsigned_int_type == NVML_VALUE_TYPE_UNSIGNED_INT);
static_assert(sizeof(nvmlFieldValue_t) == sizeof(ours::FieldValue) &&
              offsetof(nvmlFieldValue_t, valueType) == offsetof(ours::FieldValue, type) &&
              offsetof(nvmlFieldValue_t, nvmlReturn) == offsetof(ours::FieldValue, result) &&
              offsetof(nvmlFieldValue_t, value) == offsetof(ours::FieldValue, value));
#else
using nvmlReturn_t = ours::Result;
using nvmlDevice_t = ours::Device;
using nvmlClockType_t = int;
using nvmlComputeMode_t = unsigned;
struct nvmlProcessInfo_t;
struct nvmlFieldValue_t;
#endif

namespace {

constexpr int not_supported = 3;
constexpr int not_found = 6;

unsigned setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : std::strtoul(value, nullptr, 0);
}

nvmlReturn_t result(int code) { return static_cast<nvmlReturn_t>(code); }

template <typename T, typename Value>
nvmlReturn_t answer(T* into, Value value) {
  if (setting("NVML_UNSUPPORTED") != 0) return result(not_supported);
  *into = static_cast<T>(value);
  return result(0);
}

nvmlReturn_t text(char* into, unsigned room, const char* value) {
  return result(std::snprintf(into, room, "%s", value) < static_cast<int>(room)
                    ? 0
                    : ours::insufficient_size);
}

nvmlReturn_t card(nvmlDevice_t* into, bool exists) {
  static int the_card = 0;
  *into = reinterpret_cast<nvmlDevice_t>(&the_card);
  return result(exists ? 0 : not_found);
}

}  // namespace

extern "C" {
nvmlReturn_t nvmlInit_v2() { return result(static_cast<int>(setting("NVML_INIT_ERROR"))); }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) { return answer(count, 1); }
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return card(device, index == 0);
}
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return card(device, uuid == std::string_view("GPU-1"));
}
nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned room) {
  return text(version, room, "999.1");
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t, char* name, unsigned room) {
  return text(name, room, "Stand-in");
}
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t, nvmlClockType_t clock, unsigned* mhz) {
  return answer(mhz, clock == ours::sm_clock ? 1200 : 1);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t, nvmlClockType_t, unsigned* mhz) {
  return answer(mhz, 1900);
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t, unsigned* milliwatts) {
  return answer(milliwatts, 250'000);
}
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t, int, nvmlFieldValue_t* values) {
  auto& asked = *reinterpret_cast<ours::FieldValue*>(values);
  asked.value = setting("NVML_INSTANT_POWER");
  asked.type = ours::unsigned_int_type;
  asked.result = asked.field == ours::instant_power_field && asked.value > 0 ? 0 : not_supported;
  return result(0);
}
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t, unsigned* milliwatts) {
  return answer(milliwatts, 300'000);
}
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t, nvmlComputeMode_t* mode) {
  return answer(mode, setting("NVML_MODE"));
}
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t, unsigned long long* reasons) {
  return answer(reasons, setting("NVML_REASONS"));
}
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t, unsigned* count,
                                                     nvmlProcessInfo_t*) {
  const unsigned room = *count;
  *count = setting("NVML_PROCESSES");
  return result(*count > room ? ours::insufficient_size : 0);
}
}
// NOLINTEND(readability-identifier-naming)
