// The gate on whole jobs, with invented measurements and the default settings.
#include <random>

#include <gmock/gmock.h>

#include "runners/analysis/diagnose/job_difference.hpp"
#include "runners/analysis/gate/judge.hpp"
#include "runners/analysis/gate/same_training.hpp"
#include "runners/model/record/coverage.hpp"
#include "runners/model/record/tally.hpp"

namespace trainbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double mebibyte = 1 << 20;

// Three epochs, with an evaluation and a checkpoint after each. Times are totals, apart from
// `step`.
struct Plan {
  double setup = 3;
  double compile = 0;
  double step = 0.01;
  std::int64_t steps = 600;
  double evaluation = 0.3;
  double checkpoint = 0.06;
  double other = 0;
  double shutdown = 0.5;
  double memory = 400 * mebibyte;
  double device_memory = 0;
  double batch = 32;
  double flops_a_sample = 1e6;
  double host_reads = 0;
  std::int64_t inputs = 0;
  bool ended = true;
};

Measurement measured(const Plan& plan, std::size_t launches,
                     const std::function<double(double)>& noise) {
  Measurement side{.samples = plan.batch,
                   .work = Work{.ops = 50,
                                .flops = plan.flops_a_sample * plan.batch,
                                .host_reads = plan.host_reads,
                                .peak_bytes = 1e6 * plan.batch}};
  const auto steps = static_cast<double>(plan.steps);
  for (std::size_t launch = 0; launch < launches; ++launch) {
    JobProgress job{.inputs = plan.inputs};
    const auto add = [&](SegmentKind kind, std::int64_t count, double seconds) {
      if (seconds > 0) job.segments.push_back({.kind = kind, .count = count, .seconds = seconds});
      return seconds;
    };
    add(SegmentKind::setup, 1, plan.setup * noise(0.07));
    add(SegmentKind::compile, 1, plan.compile * noise(0.07));
    add(SegmentKind::shutdown, 1, plan.ended ? plan.shutdown * noise(0.1) : 0);
    const double loop = add(SegmentKind::steps, plan.steps, plan.step * steps * noise(0.01)) +
                        add(SegmentKind::evaluation, 3, plan.evaluation * noise(0.1)) +
                        add(SegmentKind::checkpoint, 3, plan.checkpoint * noise(0.3)) +
                        add(SegmentKind::other, 9, plan.other * noise(0.1));
    side.job.add_launch(job);
    side.seconds = loop / steps;
    side.launches.push_back({loop / steps});
    side.turn_seconds.emplace_back(60, loop / steps);
    side.series.add(metrics::host_memory, plan.memory * noise(0.01));
    side.series.add(metrics::device_memory, plan.device_memory);
  }
  side.job.followed = true;
  side.coverage = {.first = 2, .last = plan.steps + 1, .ended = plan.ended};
  return side;
}

CaseResult paired(
    const Plan& head, const Plan& base = {}, std::size_t launches = 3,
    const std::function<double(double)>& noise = [](double) { return 1.0; }) {
  CaseResult result{measured(head, launches, noise), "script/command=train"};
  result.base = measured(base, launches, noise);
  return result;
}

std::vector<Verdict> verdicts_on(const CaseResult& result, const Gate& gate = {}) {
  const Environment cpu{.device = "cpu"};
  const Reference reference{.origin = {.environment = cpu}, .live = true};
  return judge(result, cpu, &reference, gate);
}

// Returns the metrics that keep the case from passing.
std::vector<std::string> findings(const CaseResult& result, const Gate& gate = {}) {
  std::vector<std::string> names;
  for (const auto& verdict : verdicts_on(result, gate)) {
    if (blocks_a_pass(verdict) && verdict.muted.empty() && verdict.explained_by.empty())
      names.push_back(verdict.metric.name_in_policy());
  }
  return names;
}

std::string sentence(const CaseResult& result, const Metric& metric) {
  return job_difference(result.base.value(), result, metric).lines.at(0);
}

TEST(WholeJob, EachSegmentThatGrowsIsOneFinding) {
  EXPECT_THAT(findings(paired({})), IsEmpty());
  EXPECT_THAT(findings(paired({.setup = 6})), ElementsAre("startup_seconds"));
  EXPECT_THAT(findings(paired({.evaluation = 5.7})), ElementsAre("evaluation_seconds"));
  EXPECT_THAT(findings(paired({.checkpoint = 4})), ElementsAre("checkpoint_seconds"));
  EXPECT_THAT(findings(paired({.other = 3})), ElementsAre("other_seconds"));
  EXPECT_THAT(findings(paired({.shutdown = 3})), ElementsAre("shutdown_seconds"));
  EXPECT_THAT(findings(paired({.step = 0.019})), ElementsAre("time"));
}

TEST(WholeJob, StepsThatAreFarSlowerFailInTwoPairs) {
  const auto verdicts = verdicts_on(paired({.step = 0.02, .host_reads = 120}, {}, 2));
  EXPECT_TRUE(is_a_finding(verdicts.front()));
  EXPECT_EQ(std::ranges::count_if(verdicts, is_a_finding), 1);
}

TEST(WholeJob, AFindingGivesItsSegmentItsSizeAndTheJobs) {
  EXPECT_EQ(sentence(paired({.evaluation = 5.7}), metrics::evaluation),
            "evaluation: 100 ms -> 1.90 s each time; the job takes 1.55x");
}

TEST(WholeJob, TheLineIsTheDeepestThatHoldsTheGrowthAndNeverTheWholeProgram) {
  const auto lines = [](double evaluating) {
    std::vector<JobLine> all;
    const auto add = [&](SegmentKind kind, const char* at, double seconds,
                         std::vector<std::string> callers) {
      all.push_back({.segment = kind,
                     .location = at,
                     .source = at,
                     .callers = std::move(callers),
                     .seconds = seconds});
    };
    for (const auto* at : {"a:1", "a:2", "a:3"}) add(SegmentKind::steps, at, 2, {"a:99"});
    add(SegmentKind::evaluation, "a:99", evaluating, {});
    add(SegmentKind::evaluation, "a:10", 0.6 * evaluating, {"a:99"});
    add(SegmentKind::evaluation, "a:11", 0.4 * evaluating, {"a:99"});
    add(SegmentKind::evaluation, "a:20", 0.3 * evaluating, {"a:10", "a:99"});
    return all;
  };
  auto result = paired({.evaluation = 5.7});
  result.job.lines = lines(5.7);
  result.base.value().job.lines = lines(0.3);
  EXPECT_EQ(job_difference(result.base.value(), result, metrics::evaluation).location, "a:10");
}

TEST(WholeJob, CompilingFailsEvenIfTheStepsAreFaster) {
  EXPECT_THAT(findings(paired({.compile = 9, .step = 0.0075}, {.compile = 1})),
              ElementsAre("compile_seconds"));
}

TEST(WholeJob, AQuickerEvaluationDoesNotHideSlowerSteps) {
  EXPECT_THAT(findings(paired({.step = 0.015}, {.evaluation = 3.3})), ElementsAre("steps_seconds"));
}

TEST(WholeJob, WorkThatOnlyChangesItsSegmentPasses) {
  EXPECT_THAT(findings(paired({.evaluation = 2}, {.evaluation = 0, .other = 2.5})), IsEmpty());
  EXPECT_THAT(findings(paired({.checkpoint = 0, .other = 2}, {.checkpoint = 2})), IsEmpty());
}

TEST(WholeJob, TwoChangesAreTwoFindings) {
  EXPECT_THAT(findings(paired({.evaluation = 5, .memory = 800 * mebibyte})),
              ElementsAre("resident_bytes", "evaluation_seconds"));
  EXPECT_THAT(findings(paired({.step = 0.02, .evaluation = 5})),
              ElementsAre("time", "evaluation_seconds"));
}

TEST(WholeJob, CountsThatRoseWithTheTimeAreItsEvidence) {
  EXPECT_THAT(findings(paired({.step = 0.013, .host_reads = 120})), ElementsAre("time"));
  EXPECT_THAT(findings(paired({.host_reads = 120})), ElementsAre("host_reads"));
}

TEST(WholeJob, MemoryHasToGrowByATenthAndBy64MiB) {
  EXPECT_THAT(findings(paired({.memory = 460 * mebibyte})), IsEmpty());
  EXPECT_THAT(findings(paired({.memory = 4300 * mebibyte}, {.memory = 4000 * mebibyte})),
              IsEmpty());
  EXPECT_THAT(findings(paired({.memory = 520 * mebibyte})), ElementsAre("resident_bytes"));
  EXPECT_THAT(findings(paired({.device_memory = 12e9}, {.device_memory = 10e9})),
              ElementsAre("device_bytes"));
}

TEST(WholeJob, AnotherBatchIsJudgedOnEqualData) {
  const auto smaller = paired({.step = 0.007, .steps = 2400, .batch = 8});
  EXPECT_THAT(findings(smaller), ElementsAre("time"));
  EXPECT_THAT(sentence(smaller, {}), testing::StartsWith("throughput: "));
  EXPECT_THAT(
      findings(paired({.step = 0.029, .steps = 150, .memory = 700 * mebibyte, .batch = 128})),
      IsEmpty());
  EXPECT_THAT(findings(paired({.step = 0.029, .batch = 128})), IsEmpty());
  EXPECT_THAT(findings(paired({.batch = 4, .ended = false}, {.ended = false})),
              ElementsAre("time"));
}

TEST(WholeJob, AReshapedInputIsNoNewBatch) {
  EXPECT_THAT(findings(paired({.step = 0.02, .batch = 128, .flops_a_sample = 0.25e6})),
              ElementsAre("time"));
}

TEST(WholeJob, MoreUpdatesForEachSampleFailThoughAStepIsQuicker) {
  EXPECT_THAT(findings(paired({.step = 0.005, .inputs = 4800, .ended = false},
                              {.inputs = 19200, .ended = false})),
              ElementsAre("time"));
}

TEST(WholeJob, MoreStepsFailAndFarFewerAreLostEvidence) {
  EXPECT_THAT(findings(paired({.steps = 1200})), ElementsAre("steps_seconds"));
  EXPECT_THAT(findings(paired({.steps = 200})), ElementsAre("presence"));
  EXPECT_THAT(findings(paired({.steps = 580})), IsEmpty());
}

TEST(WholeJob, ASegmentThatIsAllowedToGrowExcusesOnlyItself) {
  const Gate gate{.policy = {.rules = {{.pattern = "script",
                                        .metric = "evaluation_seconds",
                                        .threshold = 30,
                                        .reason = "more data"}}}};
  EXPECT_THAT(findings(paired({.evaluation = 5}), gate), IsEmpty());
  EXPECT_THAT(findings(paired({.step = 0.012, .evaluation = 5}), gate), testing::Contains("time"));
}

TEST(WholeJob, AChangeCannotAllowItsOwnSegmentToGrow) {
  const PolicyRule rule{.pattern = "script", .metric = "evaluation_seconds", .threshold = 30};
  const Gate gate{.policy = {.rules = {rule}, .base_rules = std::vector<PolicyRule>{}}};
  EXPECT_THAT(findings(paired({.evaluation = 5}), gate), ElementsAre("evaluation_seconds"));
  EXPECT_THAT(findings(paired({.evaluation = 12}, {.evaluation = 10}), gate), ElementsAre("time"));
}

TEST(WholeJob, OnePairCannotFailAJob) {
  const auto verdicts = verdicts_on(paired({.setup = 9}, {}, 1));
  EXPECT_EQ(std::ranges::count_if(verdicts, fails_the_run), 0);
  EXPECT_TRUE(std::ranges::any_of(verdicts, &Verdict::alarming));
}

TEST(WholeJob, IdenticalCodeSeldomFailsInNoise) {
  std::mt19937 random(1);
  const auto noise = [&](double deviation) {
    return std::exp(deviation * std::student_t_distribution(4.0)(random));
  };
  int failures = 0;
  for (int run = 0; run < 500; ++run) {
    for (const std::size_t launches : {2, 3, 4})
      failures +=
          std::ranges::any_of(verdicts_on(paired({}, {}, launches, noise)), fails_the_run) ? 1 : 0;
  }
  EXPECT_LE(failures, 5);
}

TEST(WholeJob, TheHeadlineSaysWhatWasCovered) {
  EXPECT_EQ(job_coverage_text(paired({})),
            "the whole job: set-up, 600 steps, 3 evaluations and 3 checkpoints");
  EXPECT_EQ(job_coverage_text(paired({.checkpoint = 0, .ended = false})),
            "set-up, 600 steps and 3 evaluations, and did not reach a checkpoint or the job's end");
}

TEST(WholeJob, ALossThatRisesIsNoticedWhateverItsSign) {
  const auto with_losses = [](double first, double slope) {
    Measurement side{.training = TrainingTrace{}};
    for (int step = 0; step < 100; ++step)
      side.training->losses.emplace_back(first + slope * step + 0.02 * (step % 2));
    return side;
  };
  const auto base = with_losses(2.3, -0.01);
  EXPECT_TRUE(compare_training(with_losses(2.3, 0.01), base).loss_rises);
  EXPECT_TRUE(compare_training(with_losses(-2.3, -0.05), base).loss_rises);
  EXPECT_FALSE(compare_training(with_losses(2.3, -0.005), base).loss_rises);
  EXPECT_FALSE(compare_training(with_losses(2.3, 0), base).loss_rises);
}

}  // namespace
}  // namespace trainbench
