// Holds the search to its error rates, on made-up histories with recorded noise.
#include "runners/engine/bisect/noisy_bisect.hpp"

#include <random>

#include <gtest/gtest.h>

#include "runners/analysis/gate/rule.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench {
namespace {

// The launch pairs of identical code, for each workload.
std::vector<Pairs> recorded_noise(const std::string& name) {
  std::map<std::string, std::array<Launches, 2>> workloads;
  for (const auto& pair :
       parse_json(read_file(TRAINBENCH_TESTS_DIR "/analysis/gate/noise/" + name))) {
    for (const auto& [workload, rounds] : pair.items()) {
      for (const int side : {0, 1}) {
        auto& launch = workloads[workload].at(side).emplace_back();
        for (const auto& round : rounds) launch.push_back(round[side]);
      }
    }
  }
  std::vector<Pairs> all;
  for (const auto& [first, second] : std::views::values(workloads))
    all.push_back(pairs_of(Timings(LaunchSpan(first)), Timings(LaunchSpan(second))));
  return all;
}

Range line_of(int commits) {
  Range range{.good = "0", .bad = std::to_string(commits)};
  for (int i = 1; i <= commits; ++i)
    range.commits.push_back({std::to_string(i), {std::to_string(i - 1)}});
  return range;
}

struct MadeUpHistory : Oracle {
  explicit MadeUpHistory(const Range& range) : ancestry(range) {}

  bool runs(Node commit) override { return !broken.contains(commit); }

  std::optional<double> compare(Node commit, Node reference) override {
    if (!runs(commit) || !runs(reference)) return std::nullopt;
    const double error = noise.log_ratios[place++ % noise.size()];
    return level(commit) - level(reference) + error + (++launches == lie_at ? lie : 0);
  }

  std::vector<Node> rewrites_of(Node commit) override { return rewrites[commit]; }

  [[nodiscard]] double level(Node commit) const {
    double sum = 0;
    for (const auto& [culprit, ratio] : planted)
      sum += ancestry.ancestors_of(commit)[culprit] ? std::log(ratio) : 0;
    return sum;
  }

  // As `bench bisect` does: the gate on the two ends, and then the search.
  std::vector<CommitChange> search() {
    Pairs ends;
    while (undecided(ends, {})) {
      ends.residuals.push_back(noise.residuals[place % noise.size()]);
      ends.log_ratios.push_back(compare(ancestry.bad(), 0).value());
    }
    std::optional whole = size_of_the_whole(ends.log_ratios);
    const double smallest = std::log1p(default_threshold);
    NoisyBisect search(ancestry, *this, smallest, noise_of_a_probe(ends.log_ratios));
    if (const auto decision = judge_paired(ends, {}).decision; decision != Decision::regressed)
      whole = decision == Decision::inconclusive ? search.retest_ends(*whole) : std::nullopt;
    return whole ? search.culprits(*whole) : std::vector<CommitChange>{};
  }

  std::vector<Node> named() {
    std::vector<Node> commits;
    for (const auto& step : search()) commits.push_back(step.commit);
    return commits;
  }

  Ancestry ancestry;
  std::map<Node, double> planted;
  std::set<Node> broken;
  std::map<Node, std::vector<Node>> rewrites;
  Pairs noise{.log_ratios = {0}, .residuals = {std::vector(6, 0.0)}};
  std::size_t place = 0;
  int launches = 0;
  int lie_at = 0;
  double lie = 0;
};

class HuntInNoise : public testing::TestWithParam<std::string> {
 protected:
  // Of 100 histories of 64 commits, those in which just the planted commits are named.
  int exact_in_a_hundred(std::size_t culprits) {
    const auto noise = recorded_noise(GetParam());
    int exact = 0;
    std::vector<double> launches;
    for (unsigned seed = 0; seed < 100; ++seed) {
      std::mt19937 random(seed);
      MadeUpHistory history(line_of(64));
      history.noise = noise[seed % noise.size()];
      history.place = random();
      while (history.planted.size() < culprits) history.planted[1 + (random() % 64)] = 1.10;
      exact += std::ranges::equal(history.named(), std::views::keys(history.planted)) ? 1 : 0;
      launches.push_back(history.launches);
    }
    fmt::print("{} planted: {} exact, with a median of {} launches\n", culprits, exact,
               median(launches));
    return exact;
  }
};

TEST_P(HuntInNoise, NamesTheCommitOfATenPercentStep) { EXPECT_GE(exact_in_a_hundred(1), 95); }
TEST_P(HuntInNoise, NamesNoCommitInAFlatHistory) { EXPECT_GE(exact_in_a_hundred(0), 98); }
TEST_P(HuntInNoise, MostlyNamesBothOfTwo) { EXPECT_GE(exact_in_a_hundred(2), 75); }

INSTANTIATE_TEST_SUITE_P(Recorded, HuntInNoise,
                         testing::Values("as-found.json", "busy-neighbour.json"));

TEST(NoisyBisect, NoOneWrongAnswerSendsItAstray) {
  for (const double lie : {-0.2, 0.2}) {
    for (int at = 5; at <= 14; ++at) {
      MadeUpHistory history(line_of(64));
      history.planted = {{23, 1.2}};
      history.lie = lie;
      history.lie_at = at;
      EXPECT_EQ(history.named(), std::vector<Node>{23}) << at << " " << lie;
    }
  }
}

TEST(NoisyBisect, StepsRoundBrokenCommitsAndNamesThoseThatItCannotRuleOut) {
  MadeUpHistory history(line_of(16));
  history.planted = {{9, 1.2}};
  history.broken = {4, 8, 9, 12};
  const auto steps = history.search();
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0].commit, 10);
  EXPECT_EQ(steps[0].parent, 7);
  EXPECT_EQ(steps[0].untested, (std::vector<Node>{8, 9}));
}

TEST(NoisyBisect, FindsAnyOneOrTwoCommitsOfAHistoryWithAMerge) {
  auto range = line_of(10);
  range.commits[4].parents = {"2"};  // 5 to 7 are a branch from 2, which 8 merges
  range.commits[7].parents = {"4", "7"};
  for (Node first = 1; first <= 10; ++first) {
    for (Node second = first; second <= 10; ++second) {
      MadeUpHistory history(range);
      history.planted = {{first, 1.1}, {second, 1.5}};
      EXPECT_TRUE(std::ranges::equal(history.named(), std::views::keys(history.planted)))
          << first << " " << second;
    }
  }
}

TEST(NoisyBisect, ASlowdownThatWasUndoneIsNotBlamedForALaterOne) {
  MadeUpHistory by_hand(line_of(32));
  by_hand.planted = {{10, 1.3}, {20, 1 / 1.3}, {27, 1.15}};
  EXPECT_EQ(by_hand.named(), std::vector<Node>{27});

  auto range = line_of(32);
  range.reverted_by = {{"10", "20"}};
  MadeUpHistory reverted(range);
  reverted.planted = {{10, 1.15}, {20, 1 / 1.15}, {27, 1.15}};
  EXPECT_EQ(reverted.named(), std::vector<Node>{27});

  MadeUpHistory partly(line_of(32));
  partly.planted = {{10, 1.5}, {20, 1 / 1.2}};
  EXPECT_EQ(partly.named(), std::vector<Node>{10});
}

TEST(NoisyBisect, ASlowdownThatWasUndoneByHandDoesNotHideALaterOneOfItsSize) {
  for (const Node again : {21, 27, 32}) {
    MadeUpHistory history(line_of(32));
    history.planted = {{10, 1.15}, {20, 1 / 1.15}, {again, 1.15}};
    history.rewrites = {{10, {14, 20}}};
    EXPECT_EQ(history.named(), std::vector<Node>{again});
  }
}

TEST(NoisyBisect, BlamesNobodyForACreepOfSmallSteps) {
  MadeUpHistory history(line_of(20));
  for (Node commit = 1; commit <= 20; ++commit) history.planted[commit] = 1.01;
  EXPECT_TRUE(history.named().empty());
}

}  // namespace
}  // namespace trainbench
