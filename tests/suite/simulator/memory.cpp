#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <unordered_map>

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include "tests/suite/simulator/simulator.hpp"

namespace trainbench::simulator {
namespace {

// Processes that name the same file in SIM_CARD share one card's memory. Each holds a lock on a
// range of that file, as long as what it uses, so the kernel gives it back however they end.
constexpr std::int64_t range_bytes = std::int64_t{1} << 36;

int card() {
  static const int file =
      std::getenv("SIM_CARD") == nullptr ? -1 : open(std::getenv("SIM_CARD"), O_RDONLY);
  return file;
}

void claim(std::int64_t bytes) {
  if (card() < 0) return;
  const auto start = getpid() * range_bytes;
  struct flock held{.l_type = F_RDLCK, .l_start = start, .l_len = bytes + 1};
  struct flock rest{
      .l_type = F_UNLCK, .l_start = start + bytes + 1, .l_len = range_bytes - bytes - 1};
  fcntl(card(), F_SETLK, &held);
  fcntl(card(), F_SETLK, &rest);
}

// The tests have at most one other process on the card.
std::int64_t others() {
  struct flock any{.l_type = F_WRLCK};
  return card() < 0 || fcntl(card(), F_GETLK, &any) != 0 || any.l_type == F_UNLCK ? 0 : any.l_len;
}

class Memory final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    const std::scoped_lock lock(mutex_);
    const auto size = static_cast<std::int64_t>(bytes);
    TORCH_CHECK_WITH(OutOfMemoryError, others() + used_.current + size <= behaviour().memory_bytes,
                     "sim is out of memory: tried to allocate ", bytes, " bytes");
    void* block = c10::alloc_cpu(bytes);
    if (block != nullptr) {
      // NaN, so that reading before a copy has landed shows. A test's ballast is left untouched.
      if (bytes < (1 << 30)) std::memset(block, 0xFF, bytes);
      sizes_[block] = size;
      used_.increase(bytes);
      claim(used_.current);
      c10::reportMemoryUsageToProfiler(block, size, 0, 0, {type, 0});
    }
    return {block, block, release, {type, 0}};
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex) override { used_.reset_peak(); }

  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex) override {
    return {behaviour().memory_bytes - others() - used_.current, behaviour().memory_bytes};
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override {
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes.fill(used_);
    stats.reserved_bytes.fill(used_);
    return stats;
  }

  std::function<void()> save() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [block, size] : sizes_) saved_[block].assign(static_cast<char*>(block), size);
    return [this] {
      const std::scoped_lock again(mutex_);
      for (const auto& [block, size] : sizes_) {
        std::memset(block, 0xFF, size);
        saved_[block].copy(static_cast<char*>(block), size);
      }
      saved_.clear();
    };
  }

 private:
  static void release(void* block) {
    auto& self = *static_cast<Memory*>(allocator());
    const std::scoped_lock lock(self.mutex_);
    const auto size = self.sizes_.extract(block).mapped();
    self.saved_.erase(block);
    self.used_.decrease(size);
    claim(self.used_.current);
    c10::reportMemoryUsageToProfiler(block, -size, 0, 0, {type, 0});
    c10::free_cpu(block);
  }

  std::mutex mutex_;
  std::unordered_map<void*, std::int64_t> sizes_;
  std::unordered_map<void*, std::string> saved_;
  c10::CachingAllocator::Stat used_;
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
};

[[maybe_unused]] const bool registered = [] {
  c10::register_privateuse1_backend("sim");
  c10::SetAllocator(type, allocator());
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace

std::function<void()> save_memory() { return static_cast<Memory*>(allocator())->save(); }

c10::Allocator* allocator() {
  static auto* const memory = new Memory;  // never destroyed: tensors may outlive any static
  return memory;
}

}  // namespace trainbench::simulator
