#include "runners/engine/schedule/horizon.hpp"

#include <gtest/gtest.h>

namespace trainbench {
namespace {

using namespace std::chrono_literals;

constexpr auto no_budget = Seconds::max();

TEST(Horizon, AJobWithNothingInSightStopsAtTheHorizon) {
  EXPECT_TRUE(follows_further({.spent = 29s}, no_budget));
  EXPECT_FALSE(follows_further({.spent = 31s}, no_budget));
  EXPECT_FALSE(follows_further({.spent = 31s, .length = 1h}, 20min));
}

TEST(Horizon, AJobGoesOnToAnEndThatFitsTheBudget) {
  EXPECT_TRUE(follows_further({.spent = 31s, .length = 60s}, no_budget));
  EXPECT_FALSE(follows_further({.spent = 31s, .length = 5min}, no_budget));
  EXPECT_TRUE(follows_further({.spent = 31s, .length = 5min}, 10min));
}

TEST(Horizon, AJobGoesOnToItsFirstEvaluationWhileTheBudgetLasts) {
  EXPECT_TRUE(follows_further({.spent = 70s, .awaits_segment = true}, no_budget));
  EXPECT_FALSE(follows_further({.spent = 80s, .awaits_segment = true}, no_budget));
  EXPECT_FALSE(follows_further({.spent = 8s, .awaits_segment = true}, 2s));
}

}  // namespace
}  // namespace trainbench
