#include "runners/suite/worker/memory_meter.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

#include <torch/csrc/profiler/orchestration/observer.h>

namespace trainbench {
namespace profiler = torch::profiler::impl;

// Allocators report to whatever sits in the profiler's slot, and LibTorch takes that to be a
// ProfilerStateBase. This one says that the profiler itself is off.
struct MemoryMeter::Listener : profiler::ProfilerStateBase {
  explicit Listener(c10::Device watched)
      : ProfilerStateBase(profiler::ProfilerConfig(profiler::ProfilerState::Disabled, false, true)),
        device(watched) {}

  profiler::ActiveProfilerType profilerType() override {
    return profiler::ActiveProfilerType::NONE;
  }

  void reportMemoryUsage(void* block, std::int64_t bytes, std::size_t /*allocated*/,
                         std::size_t /*reserved*/, c10::Device where) override {
    if (where.type() != device.type()) return;
    const std::scoped_lock lock(mutex);
    live += std::max<std::int64_t>(bytes, 0) - blocks[block];
    if (bytes > 0) {
      blocks[block] = bytes;
      allocated += bytes;
      peak = std::max<std::int64_t>(peak, live);
    } else {
      blocks.erase(block);
    }
  }

  c10::Device device;
  std::mutex mutex;
  std::unordered_map<void*, std::int64_t> blocks;  // A block from before the meter counts as 0.
  std::atomic<std::int64_t> live = 0;
  std::atomic<std::int64_t> allocated = 0;
  std::atomic<std::int64_t> peak = 0;
};

MemoryMeter::MemoryMeter(c10::Device device)
    : listener_(std::make_shared<Listener>(device)),
      guard_(c10::DebugInfoKind::PROFILER_STATE, listener_) {}

std::int64_t MemoryMeter::allocated() const { return listener_->allocated; }
std::int64_t MemoryMeter::peak() const { return listener_->peak; }
void MemoryMeter::reset_peak() { listener_->peak = listener_->live.load(); }

}  // namespace trainbench
