// Holds the rules to their stated error rates, on seeded noise and on recorded timings.
#include "runners/analysis/gate/rule.hpp"

#include <random>

#include <gtest/gtest.h>

#include "runners/analysis/gate/calibration.hpp"
#include "runners/analysis/stats/launches.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench {
namespace {

constexpr std::size_t cases = 4;
const Rule rule{.cases = cases};

Decision play(const Pairs& series, double slowdown, std::size_t first = 0, const Rule& by = rule) {
  return judge_paired(taken_from(series.slowed_by(slowdown), first, by), by).decision;
}

struct Rates {
  double runs = 0;
  double failed_runs = 0;
  std::map<Decision, double> rulings;

  void add_run(const std::function<Decision(std::size_t)>& judge_case) {
    const double before = rulings[Decision::regressed];
    for (std::size_t i = 0; i < cases; ++i) ++rulings[judge_case(i)];
    ++runs;
    failed_runs += rulings[Decision::regressed] > before ? 1 : 0;
  }
  [[nodiscard]] double failing() const { return failed_runs / runs; }
  double share(Decision decision) { return rulings[decision] / (runs * cases); }
};

Pairs pairs_of_turns(const Launches& after, const Launches& before) {
  return pairs_of(Timings(LaunchSpan(after)), Timings(LaunchSpan(before)));
}

// So many launches of twenty turns that do not vary at all.
Pairs steady(const std::vector<double>& log_ratios) {
  return {.log_ratios = log_ratios,
          .residuals = std::vector(log_ratios.size(), std::vector(20, 0.0))};
}

// A machine whose speed wanders, launches with heavy-tailed luck, and samples that spike.
class Machine {
 public:
  explicit Machine(double launch_spread) : launch_spread_(launch_spread) {}

  Pairs paired_launches() {
    Launches first(most_pairs);
    Launches second(most_pairs);
    for (std::size_t launch = 0; launch < most_pairs; ++launch) {
      const double first_luck = luck();
      const double second_luck = luck();
      for (int round = 0; round < 6; ++round) {
        first[launch].push_back(sample(first_luck));
        second[launch].push_back(sample(second_luck));
      }
    }
    return pairs_of_turns(first, second);
  }

  // Six launches, in a run that has drifted as a whole by up to 13% either way.
  std::vector<double> stored_run(double slowdown) {
    const double drift = std::uniform_real_distribution(-0.13, 0.13)(random_);
    std::vector<double> logs(6);
    for (double& log : logs) log = drift + luck() + std::log(slowdown);
    return logs;
  }

 private:
  double luck() { return launch_spread_ * std::student_t_distribution(3.0)(random_); }
  double sample(double luck) {
    speed_ = 0.999 * speed_ + std::normal_distribution(0.0, 0.01)(random_);
    const double spike =
        std::bernoulli_distribution(0.1)(random_) ? std::exponential_distribution(2.0)(random_) : 0;
    return std::exp(speed_ + luck + spike + std::normal_distribution(0.0, 0.02)(random_));
  }

  std::mt19937 random_{7};
  double launch_spread_;
  double speed_ = 0;
};

Rates simulate_paired(double launch_spread, double slowdown, const Rule& by = rule) {
  Machine machine(launch_spread);
  Rates rates;
  for (int run = 0; run < 1500; ++run) {
    rates.add_run([&](std::size_t) { return play(machine.paired_launches(), slowdown, 0, by); });
  }
  return rates;
}

// The rule as it stands after `bench calibrate` has seen 32 launches of that machine.
Rule calibrated_for(double launch_spread) {
  auto calibrated = rule;
  const double deviation = launch_deviation(Machine(launch_spread).paired_launches(), rule.noise);
  calibrated.noise = rule.noise.calibrated(deviation);
  return calibrated;
}

TEST(PairedRule, IdenticalCodeFailsAtMostOneRunInAHundredHoweverNoisy) {
  for (const double spread : {0.01, 0.05, 0.3})
    EXPECT_LE(simulate_paired(spread, 1).failing(), 0.01) << spread;
}

TEST(PairedRule, TenPercentIsCaughtAndHardlyEverPassed) {
  for (auto rates :
       {simulate_paired(0.01, 1.10), simulate_paired(0.02, 1.10, calibrated_for(0.02))}) {
    EXPECT_GE(rates.share(Decision::regressed), 0.95);
    EXPECT_LE(rates.share(Decision::unchanged), 0.005);
  }
}

TEST(PairedRule, ALoneCaseFailsAtMostOneRunInAHundredThoughItIsJudgedAfterEveryLaunch) {
  Machine machine(0.3);
  int failed = 0;
  for (int run = 0; run < 4000; ++run)
    failed += play(machine.paired_launches(), 1, 0, Rule{}) == Decision::regressed ? 1 : 0;
  EXPECT_LE(failed, 40);
}

TEST(PairedRule, ASlowdownAtTheThresholdIsCalledUnchangedAtMostOneTimeInFour) {
  EXPECT_LE(simulate_paired(0.01, 1.05).share(Decision::unchanged), 0.25);
  EXPECT_LE(simulate_paired(0.03, 1.05, calibrated_for(0.03)).share(Decision::unchanged), 0.25);
}

TEST(PairedRule, LaunchesThatVaryFarMoreThanUsualRarelyHideASlowdownOnceCalibrated) {
  EXPECT_LE(simulate_paired(0.05, 1.10, calibrated_for(0.05)).share(Decision::unchanged), 0.05);
  EXPECT_LE(simulate_paired(0.10, 1.25, calibrated_for(0.10)).share(Decision::unchanged), 0.02);
}

// One pair cannot show how launches vary. These spreads are about three and eight times the
// assumed one, and docs/reference/method.md gives these rates as the price of passing so early.
TEST(PairedRule, WithoutACalibrationSuchLaunchesHideTenPercentAtAKnownRate) {
  EXPECT_LE(simulate_paired(0.02, 1.10).share(Decision::unchanged), 0.03);
  EXPECT_LE(simulate_paired(0.05, 1.10).share(Decision::unchanged), 0.125);
}

TEST(PairedRule, OnePairPassesOnlyIfItsTurnsAgreeAndItIsFarFromTheThreshold) {
  EXPECT_FALSE(undecided(steady({0.005}), rule));
  EXPECT_TRUE(undecided(steady({0.03}), rule));
  EXPECT_TRUE(undecided({.log_ratios = {0.005}, .residuals = {{0.1, -0.1, 0.1, -0.1}}}, rule));
  EXPECT_TRUE(undecided({.log_ratios = {0.005}}, rule));
}

TEST(PairedRule, LaunchesThatAgreeExactlyStillHaveTheVarianceBetweenLaunches) {
  for (const std::size_t count : {1, 2, 8}) {
    const auto test_result = judge_paired(steady(std::vector(count, 0.0)), rule);
    EXPECT_GT(std::log(test_result.high.value()), rule.noise.launch / std::sqrt(count));
  }
}

TEST(PairedRule, NoSlowdownFailsUntilASecondPairConfirmsIt) {
  const auto first = judge_paired(steady({1.1}), rule);
  EXPECT_EQ(first.decision, Decision::inconclusive);
  EXPECT_TRUE(first.unconfirmed);
  EXPECT_EQ(judge_paired(steady({1.1, 1.12}), rule).decision, Decision::regressed);
  EXPECT_EQ(judge_paired(steady({1.1, 0}), rule).decision, Decision::inconclusive);
}

TEST(PairedRule, TurnsGoOnOnlyWhileTheyCanNarrowTheInterval) {
  const std::vector scattered{0.1, -0.1, -0.1, 0.1, 0.1, -0.1};
  EXPECT_TRUE(needs_turns({.log_ratios = {0.01}, .residuals = {scattered}}, rule));
  EXPECT_FALSE(needs_turns({.log_ratios = {1.1}, .residuals = {scattered}}, rule));
  EXPECT_FALSE(needs_turns(steady({0.04}), rule));
}

TEST(PairedRule, AMuchFasterCaseIsImprovedAndNeverUnchanged) {
  EXPECT_EQ(judge_paired({.log_ratios = {std::log(0.35)}}, rule).decision, Decision::improved);
  EXPECT_EQ(judge_paired({.log_ratios = {std::log(0.3), std::log(0.4)}}, rule).decision,
            Decision::improved);
}

TEST(PairedRule, AnIntervalThatSaysNothingIsLeftOut) {
  const auto test_result = judge_paired({.log_ratios = {-0.6, 1.1}}, rule);
  EXPECT_EQ(test_result.decision, Decision::inconclusive);
  EXPECT_FALSE(test_result.low || test_result.high);
}

TEST(PairedRule, LaunchesAreBlamedOnlyForWhatTheTurnsDoNotExplain) {
  auto pairs = steady({-0.2, 0.0, 0.05, -0.07, 0.02});
  EXPECT_TRUE(launches_disagree(pairs, {}));
  pairs.residuals.assign(5, {0.2, -0.2, 0.2, -0.2});
  EXPECT_FALSE(launches_disagree(pairs, {}));
}

TEST(PairedRule, APeriodicCostIsErrorOnlyIfOneSidePaysItAndNoOtherLaunchRepeatsIt) {
  const auto script = [](std::size_t launches, double last_turn) {
    return Measurement{.launches = Launches(launches, {(3 + last_turn) / 4}),
                       .turn_seconds = Launches(launches, {1, 1, 1, last_turn})};
  };
  const auto error = [](const Measurement& after, const Measurement& before) {
    return turn_errors(pairs_of(after, before), {.turn = 0}).at(0);
  };
  EXPECT_EQ(error(script(1, 2), script(1, 2)), 0);
  EXPECT_GT(error(script(1, 2), script(1, 1)), 0.1);
  EXPECT_NEAR(error(script(2, 2), script(2, 1)), 0, 1e-9);
  EXPECT_FALSE(is_spread_evenly(script(2, 2), script(2, 1)));
}

TEST(PairedRule, ACertainSlowdownBelowTheThresholdPasses) {
  const auto exact = steady(std::vector(most_pairs, 0.0));
  EXPECT_EQ(play(exact, 1.03), Decision::unchanged);
  EXPECT_EQ(play(exact, 0.90), Decision::improved);
}

Rates simulate_stored(double drift_allowed, double slowdown) {
  Machine machine(0.03);
  Rates rates;
  for (int run = 0; run < 1500; ++run) {
    rates.add_run([&](std::size_t) {
      const auto head = machine.stored_run(slowdown);
      return judge_stored(head, machine.stored_run(1), {.cases = cases, .drift = drift_allowed})
          .decision;
    });
  }
  return rates;
}

TEST(StoredRule, TheDriftAllowanceIsWhatKeepsIdenticalCodePassing) {
  EXPECT_LE(simulate_stored(0.30, 1).failing(), 0.01);
  EXPECT_GE(simulate_stored(0, 1).failing(), 0.2);
  EXPECT_GE(simulate_stored(0.30, 3).share(Decision::regressed), 0.99);
}

TEST(StoredRule, ABaselineOfTwoLaunchesStillCatchesTwiceTheTime) {
  const std::vector head{0.70, 0.71, 0.69, 0.72, 0.68, 0.70};
  EXPECT_EQ(judge_stored(head, std::vector{-0.04, 0.04}, {.cases = cases, .drift = 0.3}).decision,
            Decision::regressed);
}

TEST(StoredRule, OneLaunchFailsNothing) {
  const auto test_result = judge_stored(std::vector{2.0}, std::vector{0.0, 0.1}, rule);
  EXPECT_EQ(test_result.decision, Decision::inconclusive);
  EXPECT_TRUE(test_result.unconfirmed);
}

TEST(StoredRule, TwoLaunchesThatAreMuchFasterAreImproved) {
  const auto test_result =
      judge_stored(std::vector{-1.0, -1.1}, std::vector{0.0, 0.1}, {.cases = cases, .drift = 0.3});
  EXPECT_EQ(test_result.decision, Decision::improved);
  EXPECT_GT(test_result.low.value(), 0.15);
}

std::vector<CaseResult> recorded(const std::string& name) {
  std::map<std::string, CaseResult> workloads;
  for (const auto& pair :
       parse_json(read_file(TRAINBENCH_TESTS_DIR "/analysis/gate/noise/" + name))) {
    for (const auto& [workload, rounds] : pair.items()) {
      auto& first = workloads[workload].launches.emplace_back();
      auto& second = (workloads[workload].base ? *workloads[workload].base
                                               : workloads[workload].base.emplace())
                         .launches.emplace_back();
      for (const auto& round : rounds) {
        first.push_back(round[0]);
        second.push_back(round[1]);
      }
    }
  }
  const auto values = std::views::values(workloads);
  return {values.begin(), values.end()};
}

// A run from every starting point, with each process as the new side in turn.
Rates replay(const std::vector<CaseResult>& trace, double slowdown, const Rule& by = rule) {
  Rates rates;
  for (const bool swapped : {false, true}) {
    std::vector<Pairs> series;
    series.reserve(trace.size());
    for (const auto& result : trace)
      series.push_back(swapped ? pairs_of(*result.base, result) : pairs_of(result, *result.base));
    for (std::size_t start = 0; start + most_pairs <= series[0].size(); ++start)
      rates.add_run([&](std::size_t i) { return play(series[i], slowdown, start, by); });
  }
  return rates;
}

class RecordedNoise : public testing::TestWithParam<std::string> {};

TEST_P(RecordedNoise, RaisesNoAlarmAndHidesNoTenPercent) {
  const auto trace = recorded(GetParam());
  EXPECT_LE(replay(trace, 1).failing(), 0.01);
  auto planted = replay(trace, 1.10);
  EXPECT_GE(planted.share(Decision::regressed), 0.95);
  EXPECT_LE(planted.share(Decision::unchanged) + planted.share(Decision::improved), 0.01);
  fmt::print("10% slower: {:.1f}% caught, {:.1f}% passed\n",
             100 * planted.share(Decision::regressed),
             100 * (planted.share(Decision::unchanged) + planted.share(Decision::improved)));
}

TEST_P(RecordedNoise, TenPercentIsCaughtInOneCaseAmongSixty) {
  EXPECT_GE(replay(recorded(GetParam()), 1.10, {.cases = 60}).share(Decision::regressed), 0.9);
}

TEST_P(RecordedNoise, MostCasesOfIdenticalCodePassWithinFiveLaunches) {
  std::vector<double> launches;
  for (const auto& result : recorded(GetParam())) {
    const auto series = pairs_of(result, *result.base);
    for (std::size_t start = 0; start + most_pairs <= series.size(); ++start)
      launches.push_back(static_cast<double>(taken_from(series, start, rule).size()));
  }
  EXPECT_LE(median(launches), 5);
}

TEST_P(RecordedNoise, StoredTimesRaiseNoAlarmThroughItsDrift) {
  constexpr std::size_t launches = 6;
  const auto trace = recorded(GetParam());
  const auto last = trace[0].launches.size() - launches;
  Rates identical;
  Rates tripled;
  for (std::size_t then = 0; then <= last; then += launches) {
    for (std::size_t now = 0; now <= last; now += launches) {
      const auto decision = [&](std::size_t i, double slowdown) {
        auto head = log_medians(LaunchSpan(trace[i].launches).subspan(now, launches));
        for (double& log : head) log += std::log(slowdown);
        const auto stored =
            log_medians(LaunchSpan(trace[i].base->launches).subspan(then, launches));
        return judge_stored(head, stored, {.cases = cases, .drift = 0.3}).decision;
      };
      identical.add_run([&](std::size_t i) { return decision(i, 1); });
      tripled.add_run([&](std::size_t i) { return decision(i, 3); });
    }
  }
  EXPECT_LE(identical.failing(), 0.01);
  EXPECT_LE(tripled.share(Decision::unchanged), 0.01);  // beside a busy process, half stay open
}

TEST_P(RecordedNoise, CalibrationFindsTheDriftThatPairingCancels) {
  const auto found = calibrate(recorded(GetParam()), {}, 2);
  EXPECT_GT(found.drift, 0.15);
  EXPECT_GE(found.runs, 4);
  EXPECT_EQ(found.false_alarms, 0);
  EXPECT_LE(found.smallest_caught.value(), 0.101);
  EXPECT_GE(found.seconds_to_catch.value(), 2 * 2);
}

INSTANTIATE_TEST_SUITE_P(Traces, RecordedNoise,
                         testing::Values("as-found.json", "busy-neighbour.json"));

// Six live copies of each job took turns on an H200. A launch pair is two of them, and a run takes
// its pairs from a seeded shuffle, so that no copy comes twice in the first three.
class RecordedGpu : public testing::TestWithParam<std::string> {
 protected:
  static std::map<Decision, int> rulings(double slowdown, std::vector<double>& launches) {
    const Rule strict{.threshold = 0.01, .noise = usual_noise("cuda", true)};
    auto copies = parse_json(read_file(TRAINBENCH_TESTS_DIR "/analysis/gate/noise/h200-turns.json"))
                      .at(GetParam())
                      .get<Launches>();
    std::mt19937 random(7);
    std::map<Decision, int> counts;
    for (int run = 0; run < 300; ++run) {
      Launches after;
      Launches before;
      while (after.size() < most_pairs) {
        std::ranges::shuffle(copies, random);
        for (std::size_t i = 0; i < copies.size(); ++i)
          (i % 2 == 0 ? after : before).push_back(copies[i]);
      }
      const auto seen = taken_from(pairs_of_turns(after, before).slowed_by(slowdown), 0, strict);
      ++counts[judge_paired(seen, strict).decision];
      launches.push_back(static_cast<double>(seen.size()));
    }
    return counts;
  }
};

TEST_P(RecordedGpu, IdenticalCodeNeverFailsAtAThresholdOfOnePercent) {
  std::vector<double> launches;
  EXPECT_EQ(rulings(1, launches)[Decision::regressed], 0);
  RecordProperty("median_launches", static_cast<int>(median(launches)));
}

TEST_P(RecordedGpu, ThreePercentIsAlwaysCaught) {
  std::vector<double> launches;
  EXPECT_EQ(rulings(1.03, launches)[Decision::regressed], 300);
  EXPECT_LE(median(launches), 4);
  RecordProperty("median_launches", static_cast<int>(median(launches)));
}

INSTANTIATE_TEST_SUITE_P(CaseRuns, RecordedGpu, testing::Values("gpt", "resnet", "small"));

}  // namespace
}  // namespace trainbench
