// The mistakes that device code can make, each planted, and each seen.
#include "tests/suite/simulator/simulator.hpp"

#include <gmock/gmock.h>

#include "reference_models/training/trainer.hpp"
#include "runners/suite/worker/timing.hpp"
#include "suites/loader_checks.hpp"

namespace trainbench::simulator_test {

using namespace std::chrono_literals;

const c10::Device device(simulator::type, 0);

class Simulated : public testing::Test {
  void TearDown() override {
    simulator::behaviour() = {};
    simulator::forgive();
  }
};

const Suite one_kernel{{.name = "one_kernel", .prepare = [](const Case& c) -> Workload {
                          return {.step = [x = c.randn({4})] { x.neg_(); }};
                        }}};

Sample sample_with_kernels_of(std::chrono::milliseconds time) {
  TimedCase timed(Case({.suite = "one_kernel", .scale = "smoke"}, device));
  simulator::behaviour().kernel_time = time;
  return timed.sample(3);
}

TEST_F(Simulated, ASampleIncludesTheTimeThatTheDeviceStillOwes) {
  const auto sample = sample_with_kernels_of(100ms);
  EXPECT_GE(sample.seconds, 0.099);
  EXPECT_GE(sample.device_seconds, 0.099);
  EXPECT_LE(sample.device_seconds, sample.seconds);
}

TEST_F(Simulated, ADroppedSynchroniseGivesNoSample) {
  simulator::behaviour().drops_device_synchronise = true;
  EXPECT_THAT([] { sample_with_kernels_of(1h); },
              testing::ThrowsMessage<c10::Error>(testing::HasSubstr("must be completed")));
}

TEST_F(Simulated, ATensorLeftOnTheCpuIsAnError) {
  const auto images = at::ones({1, 2, 4, 4}).to(device);
  const auto refused = testing::ThrowsMessage<c10::Error>(testing::HasSubstr("same device"));
  EXPECT_THAT([&] { std::ignore = images * at::ones({4}); }, refused);
  EXPECT_THROW(at::conv2d(images, at::ones({1, 2, 1, 1})), c10::Error);
}

bool transfer_keeps_batches() {
  const auto source = batches_of(first(generated_dataset().train, 64), {.size = 4});
  Feed feed(streamed(source), device, std::identity());
  return batches_are_equal([&] { return feed.next(); }, streamed(source), 8).passed;
}

TEST_F(Simulated, AStagingBufferReusedEarlyGivesWrongBatches) {
  EXPECT_TRUE(transfer_keeps_batches());
  simulator::behaviour().drops_event_synchronise = true;
  EXPECT_FALSE(transfer_keeps_batches());
}

TEST_F(Simulated, AStepThatDoesNotWaitForItsCopyGivesWrongBatches) {
  simulator::behaviour().drops_stream_wait = true;
  EXPECT_FALSE(transfer_keeps_batches());
}

}  // namespace trainbench::simulator_test
