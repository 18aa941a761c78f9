#include "runners/suite/worker/timing.hpp"

#include <ATen/DeviceAccelerator.h>
#include <c10/core/Event.h>

#include "runners/suite/worker/device.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench {
namespace {

constexpr double long_step_seconds = 1;
constexpr auto all_pools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);

// The device is synchronised at both ends and never in between.
double seconds_for(c10::Device device, const std::function<void()>& work) {
  synchronise(device);
  const auto start = Clock::now();
  work();
  synchronise(device);
  return Seconds(Clock::now() - start).count();
}

std::int64_t allocated_bytes(c10::Device device) {
  if (device.is_cpu()) return 0;
  return at::accelerator::getDeviceStats(device.index()).allocated_bytes[all_pools].current;
}

// Keeps the time of the one run that a sample makes, and prints nothing.
struct SampleReporter : benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    seconds = runs.front().real_accumulated_time / static_cast<double>(runs.front().iterations);
  }
  double seconds = 0;
};

}  // namespace

std::int64_t window_for(const Workload& workload, std::int64_t steps) {
  const auto periods =
      (std::max(steps, workload.min_steps) + workload.period - 1) / workload.period;
  return periods * workload.period;
}

TimedCase::TimedCase(const Case& c) : device_(c.device()) {
  const auto others = allocated_bytes(device_);
  set_switches({});  // A set-up may capture or plan kernels, and must not depend on earlier cases.
  const double setup = seconds_for(device_, [&] { workload_ = c.prepare(); });
  set_switches(workload_);
  prepared_ = {.setup_seconds = setup,
               .first_step_seconds = seconds_for(device_, workload_.step),
               .period = workload_.period,
               .min_steps = workload_.min_steps,
               .windows = workload_.windows,
               .images = workload_.images,
               .parameters = workload_.parameters,
               .note = workload_.note,
               .device_fill = memory_fill(device_)};
  last_step_seconds_ = prepared_.first_step_seconds;
  resident_bytes_ = allocated_bytes(device_) - others;
  if (workload_.graphed) {
    const auto stats = at::accelerator::getDeviceStats(device_.index());
    captured_bytes_ = stats.allocated_bytes[all_pools].peak - others;
  }
}

Sample TimedCase::window(std::int64_t steps) {
  set_switches(workload_);
  const auto take_steps = [&] {
    for (std::int64_t i = 0; i < steps; ++i) workload_.step();
  };
  const auto count = static_cast<double>(steps);
  if (device_.is_cpu()) return {.seconds = seconds_for(device_, take_steps) / count};

  at::accelerator::resetPeakStats(device_.index());
  const auto before = at::accelerator::getDeviceStats(device_.index());
  const auto stream = at::accelerator::getCurrentStream(device_.index());
  // With PyTorch's default flag, an event cannot be timed.
  c10::Event begun(device_.type(), c10::EventFlag::BACKEND_DEFAULT);
  c10::Event start(device_.type(), c10::EventFlag::BACKEND_DEFAULT);
  c10::Event stop(device_.type(), c10::EventFlag::BACKEND_DEFAULT);
  const double seconds = seconds_for(device_, [&] {
    begun.record(stream);
    // One more step fills the device's queue. A job that ends has none to spare, and beside a long
    // step an empty queue costs nothing.
    if (workload_.windows == 0 && last_step_seconds_ < long_step_seconds) workload_.step();
    start.record(stream);
    take_steps();
    stop.record(stream);
  });
  const auto after = at::accelerator::getDeviceStats(device_.index());
  // The other cases of this process hold memory too, and it is not this case's.
  const auto others = before.allocated_bytes[all_pools].current - resident_bytes_;
  Sample sample{
      .seconds = (seconds - begun.elapsedTime(start) / 1e3) / count,
      .device_seconds = start.elapsedTime(stop) / 1e3 / count,
      .device_memory = DeviceMemory{
          .peak_allocated_bytes = static_cast<double>(
              std::max(captured_bytes_, after.allocated_bytes[all_pools].peak - others)),
          .peak_reserved_bytes = static_cast<double>(after.reserved_bytes[all_pools].peak)}};
  last_step_seconds_ = sample.seconds;
  if (++windows_taken_ > 2 && after.num_device_alloc > before.num_device_alloc) {
    sample.warnings.emplace_back(
        "the allocator was still asking the device for memory, so this is not a steady state");
  }
  return sample;
}

Sample TimedCase::run(benchmark::State& state) {
  Sample sample;
  const auto steps = window_for(workload_, state.max_iterations);
  while (state.KeepRunningBatch(steps)) {
    sample = window(steps);
    state.SetIterationTime(sample.seconds * static_cast<double>(steps));
  }
  if (workload_.counters) sample.counters = workload_.counters();
  return sample;
}

Sample TimedCase::sample(std::int64_t steps) {
  Sample sample;
  std::exception_ptr failure;  // No exception may leave Google Benchmark's loop.
  benchmark::RegisterBenchmark("sample",
                               [&](benchmark::State& state) {
                                 try {
                                   sample = run(state);
                                 } catch (...) {
                                   failure = std::current_exception();
                                   state.SkipWithError("failed");
                                 }
                               })
      ->UseManualTime()
      ->Iterations(steps)
      ->Repetitions(1);
  SampleReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, "all");
  benchmark::ClearRegisteredBenchmarks();
  if (failure) std::rethrow_exception(failure);
  sample.seconds = reporter.seconds;
  return sample;
}

}  // namespace trainbench
