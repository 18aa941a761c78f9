// Each check of the suites passes sound code, and fails on a fault that is planted in it.
#include <gmock/gmock.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "runners/suite/direct_call.hpp"
#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/profile.hpp"
#include "suites/training.hpp"

namespace trainbench::checks_test {

using at::Tensor;

// This scales the gradient that passes back through it, and leaves the value alone.
Tensor with_gradient_times(double factor, const Tensor& x) {
  return x.scalar_type() == at::kDouble ? x : x + (factor - 1) * (x - x.detach());
}

template <bool (*is_faulty)(), int per_mille>
Tensor faulty(const Tensor& input, const Tensor& weight, std::int64_t stride, std::int64_t padding,
              std::int64_t groups) {
  const double factor = is_faulty() ? 1 + per_mille / 1000.0 : 1;
  return convolve_grouped(input, with_gradient_times(factor, weight), stride, padding, groups);
}

bool allows_tf32() { return at::globalContext().allowTF32CuDNN(); }
bool autotunes() { return at::globalContext().benchmarkCuDNN(); }
bool always() { return true; }

bool passes(Convolve convolve, const Workload& timed) {
  const auto make = [=] {
    at::manual_seed(0);
    return chain({conv_norm_relu({.in = 3, .out = 8, .convolve = convolve}), global_max_pool()});
  };
  set_switches_for_checks();
  const bool passed = trains_as_in_float64(make, at::randn({4, 3, 8, 8}), timed).passed;
  set_switches({});
  return passed;
}

TEST(PrecisionCheck, SeesAFaultThatOnlyTf32OrAutotuningHas) {
  EXPECT_TRUE(passes(faulty<allows_tf32, 10>, {.tf32 = Tf32::off}));
  EXPECT_FALSE(passes(faulty<allows_tf32, 10>, {.tf32 = Tf32::on}));
  EXPECT_TRUE(passes(faulty<autotunes, 1>, {.tf32 = Tf32::off}));
  EXPECT_FALSE(passes(faulty<autotunes, 1>, {.tf32 = Tf32::off, .autotune = true}));
}

TEST(PrecisionCheck, HoldsEachHalfTypeToItsOwnTolerance) {
  EXPECT_TRUE(passes(convolve_grouped, {.precision = at::kHalf}));
  EXPECT_FALSE(passes(faulty<always, 8>, {.precision = at::kHalf}));
  EXPECT_TRUE(passes(faulty<always, 8>, {.precision = at::kBFloat16}));
  EXPECT_FALSE(passes(faulty<always, 30>, {.precision = at::kBFloat16}));
}

const Size rate_divisor{"rate_divisor", {1, 1, 1, 1}};
const Suite slow_learner{{.name = "slow_learner", .prepare = [](const Case& c) {
                            auto recipe =
                                one_cycle_recipe(resnet9(10, 8), c.device(), c[schedule_steps]);
                            for (auto& rate : recipe.rates)
                              rate /= static_cast<float>(c[rate_divisor]);
                            return training(c, recipe, Feed(resident_batches(c, 2), c.device()), 2);
                          }}};

TEST(LossCheck, ALossThatBarelyFallsFails) {
  const Case c({.suite = "slow_learner", .scale = "smoke"}, at::kCPU);
  EXPECT_TRUE(loss_falls({}).run(c).passed);
  EXPECT_FALSE(loss_falls(rate_divisor[1000]).run(c).passed);
}

const Suite direct{{.name = "direct", .prepare = [](const Case&) -> Workload {
                      return {.step = [] {
                        for (int i = 0; i < 128; ++i) direct_call("direct::library", 1000, [] {});
                      }};
                    }}};

TEST(Counts, IncludeCallsThatPassAtenBy) {
  const auto work = profile_case(Case({.suite = "direct", .scale = "smoke"}, at::kCPU)).first;
  EXPECT_EQ(work.ops, 128);
  EXPECT_EQ(work.flops, 128'000);
}

TEST(Counts, GlowsBatchedBackwardRunsAtMostHalfOfTheOperatorsThatItFirstDid) {
  constexpr double at_5d644bc = 1423;
  const Settings axes{{"conv", "batched"}, {"batch", "16"}, {"execution", "eager"}};
  const auto work =
      profile_case(Case({.suite = "glow", .scale = "nightly", .axes = axes}, at::kCPU)).first;
  EXPECT_LE(work.ops, at_5d644bc / 2);
}

}  // namespace trainbench::checks_test
