// One GPU, as NVML sees it. It only reads: clocks, limits and modes are never changed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline sys {

// The NVML readings that were taken after each of a case's samples, folded together.
struct GpuState {
  std::optional<double> clock_mhz;  // The lowest reading is kept.
  std::optional<double> watts;      // The highest reading is kept.
  std::int64_t readings = 0;
  std::int64_t throttled_readings = 0;
  std::vector<std::string> throttling;
  std::int64_t other_processes = 0;
};

class Gpu {
 public:
  // Looks a card up by UUID, because NVML's numbering ignores CUDA_VISIBLE_DEVICES. Returns nothing
  // if NVML is absent or does not know the card.
  static std::optional<Gpu> find(const std::string& uuid);
  static std::vector<Gpu> all();

  // Returns the name, driver and limits, without whatever the driver does not report.
  [[nodiscard]] std::map<std::string, std::string> describe() const;

  [[nodiscard]] GpuState read() const;

  // Counts the compute processes. Containers hide their ids, so ask while no worker is live.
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
