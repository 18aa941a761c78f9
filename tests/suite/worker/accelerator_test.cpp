// Tests for any accelerator. They run on the simulated one, and on a GPU where there is one.
#include <ATen/DeviceAccelerator.h>
#include <gtest/gtest.h>

#include "reference_models/training/trainer.hpp"
#include "runners/analysis/traces/trace_files.hpp"
#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/failure.hpp"
#include "runners/suite/worker/kernel_trace.hpp"
#include "runners/suite/worker/profile.hpp"
#include "runners/suite/worker/timing.hpp"
#include "suites/loader_checks.hpp"

namespace trainbench::accelerator_test {

class Accelerator : public testing::Test {
 protected:
  void SetUp() override {
    device = open_device({});
    if (device.is_cpu()) GTEST_SKIP() << "needs a GPU";
  }
  [[nodiscard]] Case loading(const char* source) const {
    return {
        {.suite = "data_loading", .scale = "smoke", .axes = {{"source", source}, {"part", "step"}}},
        device};
  }

  c10::Device device = c10::kCPU;
};

TEST_F(Accelerator, EventTimeLiesWithinWallTimeAndMemoryIsTheCasesOwn) {
  const auto neighbour = at::empty({256 << 20}, at::TensorOptions(device).dtype(at::kByte));
  const auto sample = TimedCase(loading("resident")).sample(16);
  EXPECT_GT(sample.device_seconds, 0);
  EXPECT_LE(sample.device_seconds, sample.seconds * 1.01);  // the two clocks differ a little
  EXPECT_GT(sample.device_memory->peak_allocated_bytes, 8 * 8 * 3072);
  EXPECT_LT(sample.device_memory->peak_allocated_bytes, neighbour.numel());
  EXPECT_GT(sample.device_memory->peak_reserved_bytes, neighbour.numel());
}

TEST_F(Accelerator, TransferredBatchesArriveWhole) {
  const auto source = batches_of(first(generated_dataset().train, 2048), {.size = 128});
  Feed feed(preloaded(source, 16), device, std::identity());
  EXPECT_TRUE(batches_are_equal([&] { return feed.next(); }, streamed(source), 16).passed);
}

TEST_F(Accelerator, TheProfileCountsBytesSentAndFollowsBackwardToItsThread) {
  const auto [work, profile] = profile_case(loading("preloaded"));
  EXPECT_EQ(profile.device->bytes_to_device, 8 * (3072 + sizeof(std::int64_t)));
  EXPECT_EQ(work.host_reads, 0);
  EXPECT_EQ(work.flops, profile_case(Case({.suite = "data_loading",
                                           .scale = "smoke",
                                           .axes = {{"source", "resident"}, {"part", "step"}}},
                                          c10::kCPU))
                            .first.flops);
  EXPECT_EQ(profile_case(loading("resident")).second.device->bytes_to_device, 0);
}

TEST_F(Accelerator, ATraceShowsKernelsAndASynchronisationForEachRead) {
  const Case frozen({.suite = "glow",
                     .scale = "smoke",
                     .axes = {{"conv", "frozen"}, {"batch", "2"}, {"execution", "eager"}}},
                    device);
  const auto [work, counted] = profile_case(frozen);
  EXPECT_EQ(work.host_reads, 27 * 2);
  Measurement side{.profile = counted};
  add_trace(path_to(trace_case(frozen, 3)), side);
  const auto& profile = side.profile.value();
  EXPECT_EQ(profile.traced->steps, 3);
  EXPECT_GT(profile.device->kernel_launches, work.host_reads);
  EXPECT_EQ(profile.device->synchronisations, work.host_reads);
  EXPECT_EQ(profile.device->phases.front().name, "backward");
}

TEST_F(Accelerator, RunningOutOfMemoryIsToldApartAndLeavesTheDeviceUsable) {
  try {
    std::ignore = at::empty({std::int64_t{1} << 42}, at::TensorOptions(device));
    FAIL() << "16 TiB were allocated";
  } catch (const c10::Error&) {
    EXPECT_EQ(current_failure().status, Status::out_of_memory);
  }
  EXPECT_EQ(at::ones({3}).to(device).sum().item<float>(), 3);
}

}  // namespace trainbench::accelerator_test
