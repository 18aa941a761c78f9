// Counts the tensor memory that this thread, and the autograd threads working for it, allocate on
// one device while the meter lives. Loader threads are not seen.
#pragma once

#include <cstdint>
#include <memory>

#include <c10/core/Device.h>
#include <c10/util/ThreadLocalDebugInfo.h>

namespace trainbench {

class MemoryMeter {
 public:
  explicit MemoryMeter(c10::Device device);

  [[nodiscard]] std::int64_t allocated() const;  // The total includes what has been freed.
  [[nodiscard]] std::int64_t peak() const;       // Returns the most that was live at once.
  void reset_peak();

 private:
  struct Listener;
  std::shared_ptr<Listener> listener_;
  c10::DebugInfoGuard guard_;
};

}  // namespace trainbench
