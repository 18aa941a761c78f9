// Graphs, on the simulated accelerator and on a GPU where there is one.
#include <gmock/gmock.h>

#include "reference_models/data/rows.hpp"
#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/profile.hpp"
#include "runners/suite/worker/timing.hpp"
#include "suites/execution.hpp"

namespace trainbench::graph_test {

class Graphs : public testing::Test {
 protected:
  void SetUp() override {
    device = open_device({});
    if (device.is_cpu()) GTEST_SKIP() << "needs a GPU";
  }
  c10::Device device = c10::kCPU;
};

enum class Fault { none, frozen_rate, stale_batch, reset_state };
const Choice<Fault> fault{"fault",
                          {{"none", Fault::none},
                           {"frozen_rate", Fault::frozen_rate},
                           {"stale_batch", Fault::stale_batch},
                           {"reset_state", Fault::reset_state}}};

// Momentum pulls some weights towards each batch. Every fault leaves the eager steps as they are.
Workload pulled_weights(const Case& c) {
  struct State {
    Rows rates, batches;
    Tensors each_batch;
    at::Tensor weights, velocity;
    std::int64_t steps = 0;
  };
  const auto rates = at::linspace(0.01, 0.1, 32);
  const auto batches = c.randn({32, 8});
  const auto s =
      std::make_shared<State>(State{.rates = {rates, c.device(), Rows::AtEnd::stay},
                                    .batches = {batches, c.device(), Rows::AtEnd::start_again},
                                    .each_batch = batches.unbind(),
                                    .weights = c.randn({8})});
  const auto step = executed(c, [=, planted = c[fault]] {
    const auto k = s->steps++;
    // State that is made lazily in the second step is made inside the capture.
    if (k == (planted == Fault::reset_state ? 1 : 0)) s->velocity = at::zeros_like(s->weights);
    const auto batch = planted == Fault::stale_batch ? s->each_batch[k] : s->batches.next();
    const auto rate = planted == Fault::frozen_rate ? rates[k] : s->rates.next();
    if (s->velocity.defined()) s->weights -= rate * s->velocity.mul_(0.9).add_(s->weights - batch);
    return Tensors{};
  });
  return {.step = step, .weights = [=] { return Tensors{s->weights.clone()}; }};
}

const Suite suite{
    {.name = "pulled", .axes = {fault, execution_axis(true)}, .prepare = pulled_weights}};

TEST_F(Graphs, AFrozenRateAStaleBatchAndStateThatAReplayResetsEachFailTheCheck) {
  for (const auto& option : fault.options) {
    const Settings axes{{"fault", option.name}, {"execution", "graph"}};
    const Case c({.suite = "pulled", .scale = "smoke", .axes = axes}, device);
    const auto outcome = graph_matches_eager({}).run(c);
    EXPECT_EQ(outcome.passed, option.value == Fault::none) << option.name << ": " << outcome.detail;
  }
}

TEST_F(Graphs, EachCallTakesOneStep) {
  const auto count = at::zeros({}, device);
  const auto step = graphed([=] { return Tensors{count.add_(1) * 10}; }, device);
  for (const int expected : {10, 20, 30}) EXPECT_EQ(step()[0].item<float>(), expected);
}

TEST_F(Graphs, AReplaysPeakMemoryIsThatOfItsCapture) {
  const auto peak = [&](const char* execution) {
    const Settings axes{{"model", "resnet9"}, {"batch", "4"}, {"execution", execution}};
    const Case c({.suite = "batch_size", .scale = "smoke", .axes = axes}, device);
    return TimedCase(c).sample(1).device_memory.value().peak_allocated_bytes;
  };
  EXPECT_GT(peak("graph"), 0.8 * peak("eager"));
}

}  // namespace trainbench::graph_test
