// One GPU, as NVML sees it. It only reads: clocks, limits and modes are never changed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline sys {

// What NVML said after each of a case's samples.
struct GpuState {
  std::optional<double> clock_mhz;  // the lowest
  std::optional<double> watts;      // the highest
  std::int64_t readings = 0;
  std::int64_t throttled_readings = 0;
  std::vector<std::string> throttling;
  std::int64_t other_processes = 0;
};

class Gpu {
 public:
  // By UUID, because NVML's numbering ignores CUDA_VISIBLE_DEVICES. Nothing if NVML is absent or
  // does not know the card.
  static std::optional<Gpu> find(const std::string& uuid);
  static std::vector<Gpu> all();

  // Name, driver and limits. Whatever the card or the driver does not report is left out.
  [[nodiscard]] std::map<std::string, std::string> describe() const;

  // Clock, power and throttling, now.
  [[nodiscard]] GpuState read() const;

  // Processes that compute on the card. Containers hide their ids, so ask while no worker is live.
  [[nodiscard]] unsigned processes() const;

  [[nodiscard]] bool admits_one_process() const;

  auto operator<=>(const Gpu&) const = default;

 private:
  explicit Gpu(void* device) : device_(device) {}

  void* device_;
};

// Folds a reading into a case's: its lowest clock, its highest power and every throttling cause.
void add_reading(GpuState& all, const GpuState& reading);

std::vector<std::string> warnings_about(const GpuState& state);

}  // namespace trainbench::inline sys
