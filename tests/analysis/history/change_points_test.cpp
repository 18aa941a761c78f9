#include "runners/analysis/stats/change_points.hpp"

#include <cmath>
#include <random>

#include <gmock/gmock.h>

namespace trainbench {
namespace {

constexpr int trials = 1000;
const double least_shift = std::log1p(0.05);

// 3% noise. One night in 25 is a spike of 15% to 100%.
std::vector<double> nights(std::mt19937& random, int count, int step_at, double step) {
  std::normal_distribution<> noise(0, 0.03);
  std::uniform_real_distribution<> uniform;
  std::vector<double> logs(count);
  for (int i = 0; i < count; ++i) {
    const double spike = uniform(random) < 0.04 ? std::log(1.15 + 0.85 * uniform(random)) : 0;
    logs[i] = noise(random) + spike + (i >= step_at ? std::log1p(step) : 0);
  }
  return logs;
}

TEST(ChangePoints, ATenPercentStepIsPlacedWithinTwoNights) {
  std::mt19937 random(1);
  int placed = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const int at = std::uniform_int_distribution(10, 190)(random);
    const auto found = find_change_points(nights(random, 200, at, 0.10), least_shift);
    placed += found.size() == 1 && std::abs(static_cast<int>(found[0].index) - at) <= 2 ? 1 : 0;
  }
  std::printf("placed, and alone, in %d of %d\n", placed, trials);
  EXPECT_GE(placed, 0.95 * trials);
}

TEST(ChangePoints, FlatHistoriesOfAnyLengthRarelyGetAChange) {
  std::mt19937 random(2);
  for (const int length : {8, 20, 60, 200}) {
    int alarms = 0;
    for (int trial = 0; trial < trials; ++trial) {
      alarms += find_change_points(nights(random, length, 0, 0), least_shift).empty() ? 0 : 1;
    }
    std::printf("%d nights: a change in %d of %d\n", length, alarms, trials);
    EXPECT_LE(alarms, 0.02 * trials) << length;
  }
}

TEST(ChangePoints, ASlowdownThatWasFixedIsTwoChangesAndAShortOneIsNone) {
  std::vector<double> logs(30);
  std::fill_n(logs.begin() + 5, 2, 1.0);
  std::fill_n(logs.begin() + 15, 4, 0.25);
  logs.back() = 1;
  EXPECT_THAT(find_change_points(logs, least_shift),
              testing::ElementsAre(testing::FieldsAre(15, 0.25), testing::FieldsAre(19, -0.25)));
}

}  // namespace
}  // namespace trainbench
