// Watches the operators that a function calls, through at::RecordFunction callbacks. The callbacks
// are thread-local: autograd carries them to its own threads, and loader threads never get them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runners/model/protocol/profile.hpp"
#include "runners/suite/worker/memory_meter.hpp"

namespace trainbench {

struct Observed {
  Work work;
  Profile profile;
};

// Calls `step` `steps` times. On an accelerator it waits for the device when a phase ends.
Observed observe(const std::function<void()>& step, std::int64_t steps, c10::Device device,
                 MemoryMeter& memory);

// Calls `step` `steps` times, and hashes each batch that it marks.
std::vector<std::string> hash_batches(const std::function<void()>& step, std::int64_t steps);

}  // namespace trainbench
