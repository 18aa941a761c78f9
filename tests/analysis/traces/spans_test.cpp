#include "runners/analysis/traces/spans.hpp"

#include <bitset>
#include <random>

#include <gtest/gtest.h>

#include "runners/analysis/traces/operator_times.hpp"

namespace trainbench {
namespace {

constexpr int moments = 40;
using Bits = std::bitset<moments>;

void expect_same(const Spans& spans, const Bits& bits) {
  EXPECT_EQ(spans.length(), bits.count());
  for (int i = 0; i < moments; ++i) {
    EXPECT_EQ(spans.contains(i + 0.5), bits[i]);
    EXPECT_EQ(spans.length_in({i + 0.0, moments}), (bits >> i).count());
  }
}

TEST(Spans, AgreeWithSetsOfMoments) {
  std::mt19937 random(1);
  const auto draw = [&] {
    std::vector<Span> spans;
    Bits bits;
    for (auto count = random() % 7; count > 0; --count) {
      const auto start = random() % 30;
      const auto end = start + random() % 10;
      spans.push_back({static_cast<double>(start), static_cast<double>(end)});
      for (auto i = start; i < end; ++i) bits.set(i);
    }
    return std::pair(Spans(spans), bits);
  };
  for (int trial = 0; trial < 300; ++trial) {
    const auto [one, one_bits] = draw();
    const auto [other, other_bits] = draw();
    expect_same(one | other, one_bits | other_bits);
    expect_same(one & other, one_bits & other_bits);
    expect_same(one - other, one_bits & ~other_bits);
  }
}

TEST(OperatorTimes, KernelsGoToTheirOperatorOrElseToTheRestOfTheirPhase) {
  Profile profile{
      .operators =
          {{.phase = "forward", .name = "aten::mm", .calls = 1, .flops = 3e9},
           {.phase = "forward", .name = "aten::mm", .calls = 1, .flops = 1e9},
           {.phase = "forward", .name = "aten::addmm", .calls = 1},
           {.phase = "other", .name = "aten::item", .calls = 1, .seconds = 9, .host_reads = 1}},
      .device = DeviceWork{
          .kernels = {{.phase = "forward", .launched_by = "aten::mm", .seconds = 4},
                      {.phase = "forward", .launched_by = "aten::linear", .seconds = 5}}}};
  add_device_times(profile);
  const std::array expected{3.0, 1.0, 5.0, 0.0};
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_NEAR(profile.operators[i].seconds, expected.at(i), 1e-3) << i;
}

}  // namespace
}  // namespace trainbench
