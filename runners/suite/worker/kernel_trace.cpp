#include "runners/suite/worker/kernel_trace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <ATen/record_function.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/timing.hpp"

namespace trainbench {

Descriptor trace_case(const Case& c, std::int64_t most_steps) {
  namespace kineto = torch::autograd::profiler;
  using torch::profiler::impl::ActivityType;
  constexpr std::int64_t usual_steps = 8;

  set_switches({});
  const auto workload = c.prepare();
  set_switches(workload);
  const auto periods =
      std::min(most_steps, std::max(usual_steps, window_for(workload))) / workload.period;
  const auto steps =
      workload.period * (workload.windows > 0 ? std::min<std::int64_t>(periods, 1) : periods);
  if (steps == 0) return Descriptor();

  const kineto::ProfilerConfig config(kineto::ProfilerState::KINETO, /*report_input_shapes=*/true);
  const std::set activities{ActivityType::CPU,
                            c.device().is_cuda() ? ActivityType::CUDA : ActivityType::PrivateUse1};
  // Preparing is slow and lets a loader catch up, so some steps run before the trace starts.
  kineto::prepareProfiler(config, activities);
  for (auto i = std::min(steps, usual_steps); i > 0; --i) workload.step();
  synchronise(c.device());
  kineto::enableProfiler(config, activities);
  for (std::int64_t i = 0; i < steps; ++i) {
    RECORD_USER_SCOPE("ProfilerStep");
    workload.step();
  }
  synchronise(c.device());
  const ScratchFolder folder;
  const auto path = folder.path() / "trace.json";
  kineto::disableProfiler()->save(path);
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string path_to(const Descriptor& file) {
  return file ? fmt::format("/proc/{}/fd/{}", getpid(), file.get()) : "";
}

}  // namespace trainbench
