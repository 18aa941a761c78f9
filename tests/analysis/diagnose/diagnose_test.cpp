// The rules on invented profiles, where the shares are exact. tests/suites has the real ones.
#include <gmock/gmock.h>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/difference.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/diagnose/remedies.hpp"

namespace trainbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A healthy step of one second, at half the device's rate.
CaseResult healthy() {
  const std::vector<Shape> shapes{{8, 3, 32, 32}, {16, 3, 3, 3}};
  const Measurement measured{
      .seconds = 1,
      .work = Work{.flops = 3e9},
      .profile = Profile{.seconds = 1,
                         .phases = {{"data", 0}, {"forward", 0.3}, {"backward", 0.7}},
                         .operators = {{.phase = "forward",
                                        .name = "aten::conv2d",
                                        .shapes = shapes,
                                        .grad = true,
                                        .calls = 4,
                                        .seconds = 0.3,
                                        .flops = 1e9},
                                       {.phase = "backward",
                                        .name = "aten::convolution_backward",
                                        .calls = 4,
                                        .seconds = 0.7,
                                        .flops = 2e9}},
                         .matmul_flops_per_second = 6e9}};
  return {measured, "any/name"};
}

void add(CaseResult& result, const Operator& row) {
  auto& profile = *result.profile;
  const auto phase = std::ranges::find(profile.phases, row.phase, &PhaseTime::name);
  (phase == profile.phases.end() ? profile.phases.emplace_back(PhaseTime{row.phase}) : *phase)
      .seconds += row.seconds;
  profile.operators.insert(profile.operators.begin(), row);
  result.seconds = profile.seconds += row.seconds;
}

std::vector<std::string> kinds(const CaseResult& result) {
  std::vector<std::string> found;
  for (const auto& finding : find_causes(result)) found.emplace_back(enum_name(finding.kind));
  return found;
}

TEST(Findings, AHealthyStepIsComputeBoundWithItsShareOfTheRate) {
  EXPECT_THAT(kinds(healthy()), ElementsAre("compute_bound"));
  EXPECT_THAT(find_causes(healthy())[0].message, HasSubstr("50%"));
  auto far_from_the_rate = healthy();
  far_from_the_rate.profile->matmul_flops_per_second *= 10;
  EXPECT_THAT(kinds(far_from_the_rate), ElementsAre());
}

TEST(Findings, AFewReadsForLoggingAreNoFinding) {
  auto result = healthy();
  add(result,
      {.phase = "other", .name = "aten::item", .calls = 3, .seconds = 0.01, .host_reads = 3});
  result.work->flops *= 1.1;
  EXPECT_THAT(kinds(result), ElementsAre("compute_bound"));
}

TEST(Breakdown, SumsModulesByRoleAndClassAndShowsTheLinesOfALibrarysLoop) {
  auto result = healthy();
  result.profile->modules = {{"net.layers.0.attn.q", "forward", 1, 0.1, "Linear"},
                             {"net.layers.11.attn.k", "backward", 1, 0.2, "Linear"},
                             {"net.head", "forward", 1, 0.15, "Linear"}};
  result.profile->undisturbed = {
      .seconds = 1,
      .lines = {{.phase = "forward", .location = "train.py:9", .seconds = 0.3},
                {.phase = "backward", .location = "train.py:9", .seconds = 0.7}},
      .library_lines = {{"library/loop.py:7", 0.7}}};
  EXPECT_THAT(breakdown(result),
              testing::IsSupersetOf(
                  {"    30% net.layers.*.attn", "    45% Linear", "    70% library/loop.py:7"}));
}

TEST(Findings, TheLargestShareLeads) {
  auto result = healthy();
  add(result, {.phase = "data", .name = "aten::empty", .calls = 1, .seconds = 1});
  add(result,
      {.phase = "backward", .name = "aten::item", .calls = 900, .seconds = 0.5, .host_reads = 900});
  EXPECT_THAT(kinds(result), ElementsAre("data_stall", "host_reads"));
  add(result,
      {.phase = "backward", .name = "aten::dot", .calls = 900, .longest_run = 900, .seconds = 1.5});
  EXPECT_THAT(kinds(result), ElementsAre("host_reads", "data_stall"));
  EXPECT_DOUBLE_EQ(find_causes(result)[0].share, 0.5);
}

TEST(Findings, InferenceIsFoundWithNoPhaseToNameIt) {
  auto result = healthy();
  add(result, {.phase = "other", .name = "aten::conv2d", .calls = 40, .seconds = 3, .flops = 1e10});
  EXPECT_THAT(kinds(result), ElementsAre("evaluation_in_step"));
}

TEST(Findings, OnlyAnEnlargementBeforeTheModelCounts) {
  auto result = healthy();
  add(result, {.phase = "forward",
               .name = "aten::upsample_nearest2d",
               .shapes = {{8, 3, 8, 8}},
               .output = {8, 3, 32, 32},
               .grad = true,
               .calls = 1});
  EXPECT_THAT(find_causes(result)[0].message, HasSubstr("arithmetic by 16"));
  std::swap(result.profile->operators[0], result.profile->operators[1]);  // as in a decoder
  EXPECT_THAT(kinds(result), ElementsAre("compute_bound"));
}

TEST(Findings, SetUpThatOutweighsAWholeJobIsASlowStart) {
  auto result = healthy();
  result.series.add(metrics::setup, 41);
  result.job_steps = 13;
  EXPECT_THAT(kinds(result), ElementsAre("slow_start"));
  result.job_steps = 50;
  EXPECT_THAT(kinds(result), ElementsAre("compute_bound"));
}

// Eight threads on two cores, and a line that takes a third of the step.
CaseResult crowded(double ratio_with_fewer, double seconds_in_operators) {
  auto result = healthy();
  add(result, {.phase = "other", .name = "aten::pow", .location = "train.py:9", .seconds = 0.5});
  auto& profile = result.profile.value();
  profile.operators.front().seconds = seconds_in_operators;
  profile.threads = 8;
  profile.undisturbed = Undisturbed{
      .seconds = profile.seconds,
      .lines =
          {{.phase = "other", .location = "train.py:9", .block = "train.py:9", .seconds = 0.5}},
      .cores = 2,
      .trials = {{.name = "too_many_threads", .ratio = ratio_with_fewer}}};
  return result;
}

TEST(Findings, OperatorsThatWaitForThreadsAreNoSlowLine) {
  EXPECT_THAT(kinds(crowded(0.75, 0.5)), ElementsAre("too_many_threads"));
  EXPECT_THAT(kinds(crowded(0.75, 0.05)), ElementsAre("slow_line", "too_many_threads"));
  EXPECT_THAT(kinds(crowded(0.95, 0.5)), ElementsAre("slow_line", "too_many_threads"));
}

TEST(Findings, FewerThreadsAreNotAdvisedWhereTheyProvedSlower) {
  EXPECT_THAT(kinds(crowded(1.5, 0.5)), ElementsAre("slow_line"));
}

TEST(Difference, NamesThePhaseAndThenTheOperatorsLargestFirst) {
  auto after = healthy();
  add(after, {.phase = "optimizer", .name = "aten::clone", .calls = 2, .seconds = 0.1});
  add(after, {.phase = "backward", .name = "aten::mm", .calls = 5, .seconds = 0.4});
  EXPECT_THAT(explain_difference(healthy(), after),
              ElementsAre("phase backward: 700 ms -> 1.10 s (+400 ms)",
                          HasSubstr("aten::mm in backward: 0 -> 5 calls"),
                          HasSubstr("aten::clone in optimizer")));
}

TEST(Difference, ShowsShapesThatChanged) {
  auto after = healthy();
  after.profile->operators[0].shapes[0] = {8, 3, 64, 64};
  EXPECT_THAT(explain_difference(healthy(), after),
              testing::Contains(HasSubstr("-> [8, 3, 64, 64]")));
}

TEST(Difference, SaysSoWhenTheSameWorkGotSlower) {
  EXPECT_THAT(explain_difference(healthy(), healthy(), "time", 2.0),
              ElementsAre(HasSubstr("phase backward"), HasSubstr("350 ms -> 700 ms"),
                          HasSubstr("aten::conv2d"), HasSubstr("are the same")));
}

TEST(Remedies, AModuleIsKnownByItsWholeName) {
  EXPECT_NE(remedy_for("log > traceback.format_stack"), "");
  EXPECT_EQ(remedy_for("keras.filter_traceback.<locals>.error_handler"), "");
}

}  // namespace
}  // namespace trainbench
