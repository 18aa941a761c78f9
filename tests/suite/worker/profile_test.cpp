#include "runners/suite/worker/profile.hpp"

#include <thread>

#include <ATen/Parallel.h>
#include <gmock/gmock.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/phases.hpp"
#include "reference_models/training/recipes.hpp"
#include "runners/suite/worker/observer.hpp"

namespace trainbench::profile_test {

Observed watch(const std::function<void()>& step) {
  MemoryMeter memory(at::kCPU);
  return observe(step, 1, at::kCPU, memory);
}

Work work_of(const std::string& suite, const Settings& axes) {
  return profile_case(Case({.suite = suite, .scale = "smoke", .axes = axes}, at::kCPU)).first;
}

TEST(Counts, GlowsHostReadsAreExactlyTheReportedLoops) {
  const auto reads = [](const char* conv) {
    return work_of("glow", {{"conv", conv}, {"batch", "3"}, {"depth", "2"}, {"execution", "eager"}})
        .host_reads;
  };
  EXPECT_EQ(reads("frozen"), 27 * 2 * 3);
  EXPECT_EQ(reads("looped") - reads("frozen"), 252 * 2 * 3);
  EXPECT_EQ(reads("batched"), 0);
  EXPECT_EQ(reads("autograd"), 0);
}

TEST(Counts, ForwardFlopsAreTwiceTheMultiplyAccumulates) {
  const at::NoGradGuard no_grad;
  const auto flops = [](auto& model, std::int64_t side) {
    return watch([&, image = at::rand({1, 3, side, side})] { model.forward(image); }).work.flops;
  };
  Glow glow({});
  flops(glow, 32);  // The first pass also sets ActNorm.
  EXPECT_NEAR(flops(glow, 32) / (2 * 1'299'185'664.0), 1, 0.01);
  EXPECT_EQ(flops(*resnet9(), 32), 2 * 379'261'952.0);
  EXPECT_EQ(flops(*resnet9(), 128), 2 * 6'068'114'432.0);
  EXPECT_EQ(flops(*fast_cifar_net(), 32), 2 * 291'308'800.0);
}

TEST(Counts, AGroupedConvolutionWithBothGradientsIsThreeTimesItsForward) {
  for (const auto* impl : {"native", "loop"}) {
    EXPECT_EQ(
        work_of("grouped_conv", {{"impl", impl}, {"groups", "32"}, {"format", "float32"}}).flops,
        3 * 2 * 128 * 8 * 8 * 4 * 9)
        << impl;
  }
}

TEST(Counts, AttentionIsCountedWhicheverKernelRunsIt) {
  const auto q = at::rand({2, 3, 16, 8}).requires_grad_();
  const auto poll_events = [&] { at::scaled_dot_product_attention(q, q, q).sum().backward(); };
  const double fused = watch(poll_events).work.flops;
  at::globalContext().setSDPUseFlash(false);
  EXPECT_EQ(watch(poll_events).work.flops, fused);
  at::globalContext().setSDPUseFlash(true);
  EXPECT_EQ(fused, 3.0 * 2 * (2 * 3) * 16 * 16 * (8 + 8));
}

TEST(Counts, OnlyOutermostCallsOnTheStepsOwnThreadsCount) {
  const auto x = at::ones({4, 4});
  const auto work = watch([&] {
                      in_phase("forward", [&] { return at::linear(x, x, x); });
                      std::ignore = x.sum().is_nonzero();
                      std::thread([&] { x.sum().item(); }).join();
                    }).work;
  EXPECT_EQ(work.ops, 3);
  EXPECT_EQ(work.host_reads, 1);
  EXPECT_EQ(work.flops, 2 * 4 * 4 * 4);
}

TEST(Counts, PeakMemoryIsWhatIsLiveAtOnce) {
  const auto work = watch([] {
                      for (int i = 0; i < 3; ++i) std::ignore = at::empty({1000}, at::kByte);
                    }).work;
  EXPECT_EQ(work.allocated_bytes, 3000);
  EXPECT_EQ(work.peak_bytes, 1000);
}

TEST(Counts, RepeatExactlyWhateverTheThreads) {
  const int threads = at::get_num_threads();
  for (const auto* suite : Suite::all()) {
    for (const auto& key : expand(suite->spec(), "smoke")) {
      std::set<std::tuple<double, double, double>> seen;
      try {
        for (const int count : {1, 2}) {
          at::set_num_threads(count);
          const auto work = work_of(key.suite, key.axes);
          seen.emplace(work.ops, work.flops, work.host_reads);
        }
      } catch (const Skipped&) {
        continue;
      }
      EXPECT_EQ(seen.size(), 1) << case_id(suite->spec(), key.axes);
    }
  }
  at::set_num_threads(threads);
}

TEST(Profile, ALongStepIsAggregatedAndItsTimelineCut) {
  const auto x = at::ones(1);
  const auto profile = watch([&] {
                         for (int i = 0; i < 20'000; ++i) x.view(1).neg_();
                       }).profile;
  ASSERT_EQ(profile.operators.size(), 2);
  EXPECT_EQ(profile.operators[1].longest_run, 20'000);
  EXPECT_LE(profile.timeline->name.size(), 4000);
  EXPECT_EQ(profile.timeline->name.size() + profile.timeline->dropped, 40'000);
}

}  // namespace trainbench::profile_test
