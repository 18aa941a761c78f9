#include "runners/suite/worker/profile.hpp"

#include <ATen/ATen.h>

#include "runners/suite/graph.hpp"
#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/observer.hpp"
#include "runners/suite/worker/timing.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench {
namespace {

constexpr std::int64_t batches_hashed = 12;
constexpr int extra_timings = 2;
constexpr double quick_window_seconds = 0.15;

// Takes the best of a few matmuls that are large enough to fill the device. A 1x1 convolution is
// the same matmul in another library, and on some CPUs oneDNN is twice as fast as the BLAS. On a
// GPU it takes the case's own precision and TF32 setting, which are worth a factor of ten.
double matmul_flops_per_second(c10::Device device, at::ScalarType precision) {
  const std::int64_t side = device.is_cuda() ? 4096 : 768;
  const auto matrix = at::randn({side, side}).to(device, precision);
  const auto pixels = matrix.view({1, side / 16, 16, side}).permute({0, 3, 1, 2});
  Seconds best = Seconds::max();
  for (int i = 0; i < 8; ++i) {
    synchronise(device);
    const auto start = Clock::now();
    std::ignore = i < 4 ? matrix.mm(matrix) : at::conv2d(pixels, matrix.view({side, side, 1, 1}));
    synchronise(device);
    best = std::min<Seconds>(best, Clock::now() - start);
  }
  return 2 * std::pow(side, 3) / best.count();
}

double float32_rate(c10::Device device) {
  static const double rate = matmul_flops_per_second(device, at::kFloat);
  return rate;
}

// One profiled window is one noisy sample, so a quick case takes the times of its best window.
// The counts are always the first window's, which does not depend on how fast the machine is.
void keep_faster_times(Observed& first, Observed&& again) {
  if (again.work.ops == first.work.ops && again.work.flops == first.work.flops &&
      again.work.host_reads == first.work.host_reads &&
      again.profile.seconds < first.profile.seconds) {
    first.profile = std::move(again.profile);
  }
}

}  // namespace

std::pair<Work, Profile> profile_case(const Case& c) {
  const auto device = c.device();
  Workload workload;
  Observed observed;
  std::int64_t steps = 0;
  {
    const WithoutGraphs eagerly;
    MemoryMeter memory(device);  // It starts before set-up, so the peak includes the weights.
    workload = c.prepare();
    set_switches(workload);
    // A job that ends has windows as long as epochs, and one period of it is enough.
    steps = workload.windows > 0 ? workload.period : window_for(workload);
    // These steps are also the warm-up, in which the optimizer builds its state.
    auto batches = hash_batches(workload.step,
                                std::clamp<std::int64_t>(workload.epoch_steps, 1, batches_hashed));
    observed = observe(workload.step, steps, device, memory);
    if (observed.profile.seconds * static_cast<double>(steps) < quick_window_seconds) {
      for (int i = 0; i < extra_timings; ++i) {
        keep_faster_times(observed, observe(workload.step, steps, device, memory));
      }
    }
    if (workload.epoch_steps > 0) observed.profile.batches = std::move(batches);
  }
  // Autotuning makes the size of cuDNN's workspace depend on timing.
  if (workload.autotune) observed.work.peak_bytes = 0;
  const auto precision = workload.precision;
  workload = {};  // The matmul needs the memory.
  observed.profile.matmul_flops_per_second =
      device.is_cuda() ? matmul_flops_per_second(device, precision) : float32_rate(device);
  return {observed.work, std::move(observed.profile)};
}

}  // namespace trainbench
