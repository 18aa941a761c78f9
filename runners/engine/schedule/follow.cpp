// These launches sample the stack through a whole job, to find the lines that its time goes to.
#include "runners/engine/schedule/follow.hpp"

#include <algorithm>

#include "runners/engine/schedule/experiment.hpp"
#include "runners/engine/schedule/horizon.hpp"
#include "runners/model/protocol/agent_config.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

constexpr Seconds turn_length{0.25};
constexpr Seconds first_outlook{5};  // From then on, the agent says what it expects of the job.

bool is_worth_following(const JobProgress& job, Seconds spent, bool known_to_end) {
  const bool ends = known_to_end || (job.share > 0 && spent / *job.share < horizon);
  return spent <= (ends ? horizon : job.unreached.empty() ? first_outlook : horizon / 2);
}

Program with_line_sampler(Program program) {
  AgentConfig{.samples_lines = "1"}.add_to(program.command.env);
  program.command.env[seed_variable] = "0";
  return program;
}

}  // namespace

void Experiment::sample_job(CaseRun& case_run, Arm arm, Priority priority, std::int64_t steps) {
  auto& side = case_run.measurement(arm);
  if (side.job.segments.empty() || side.status != Status::ok) return;
  show(case_run.suite->name + ": sampling the job", case_run);
  const Seconds cost(steps == 0 ? side.job.seconds()
                                : side.coverage.value_or(Coverage{}).mean_seconds *
                                      static_cast<double>(steps));
  const auto deadline = budget_.allow(priority, cost + case_run.side(arm)->start_time);
  close();
  try {
    if (!deadline) throw OutOfTime{};
    Worker worker(with_line_sampler(case_run.side(arm)->program), case_run.side(arm)->loaded);
    worker.set_deadline(*deadline);
    // A job that ended gets one step more than it has, and so runs to its end.
    const auto all = steps_covered(side) + (has_ended(side) ? 1 : 0);
    const auto reply = worker.ask(
        {.op = Op::sample, .key = side.key, .steps = steps == 0 ? all : steps}, 4 * cost);
    const auto sampled = reply.sample.value().job.value_or(JobProgress{});
    side.job.lines = sampled.lines;
    // This launch may have been slower than the timed ones, and no line may outlast its segment.
    for (auto& line : side.job.lines) {
      const auto own = std::ranges::find(sampled.segments, line.segment, &Segment::kind);
      const double timed = side.job.segment(line.segment).seconds;
      if (steps == 0 && own != sampled.segments.end() && own->seconds > timed && timed > 0)
        line.seconds *= timed / own->seconds;
    }
  } catch (const OutOfTime&) {
    side.warnings.emplace_back("the budget left no time to find the line");
  } catch (const Fault& fault) {
    side.warnings.push_back("the launch that looks for the line failed: " +
                            abbreviate_home(fault.message));
  }
}

void follow_job(Side& side, Measurement& result) {
  std::optional<Sample> last;
  try {
    Worker worker(with_line_sampler(side.program), side.loaded);
    const CaseKey key{.suite = worker.handshake().suites.at(0).name};
    worker.set_deadline(Clock::now() + std::chrono::duration_cast<Clock::duration>(2 * horizon));
    for (std::int64_t steps = 1; steps > 0;) {
      auto sample = worker.ask({.op = Op::sample, .key = key, .steps = steps}).sample;
      if (!sample || !sample->job || !sample->coverage) break;
      last = std::move(sample);
      const auto& done = *last->coverage;
      const Seconds spent(done.mean_seconds * static_cast<double>(done.steps()));
      if (done.ended || !is_worth_following(*last->job, spent, result.job_steps > 0)) break;
      steps = static_cast<std::int64_t>(std::clamp(turn_length.count() / done.median_seconds, 1.0,
                                                   4.0 * static_cast<double>(steps)));
    }
  } catch (const OutOfTime&) {
    result.warnings.emplace_back("the job was not followed further, because a step took too long");
  } catch (const Fault& fault) {
    result.warnings.push_back("the launch that follows the job failed: " +
                              abbreviate_home(fault.message));
  }
  if (!last) return;
  result.job = {.followed = true, .lines = last->job->lines};
  result.job.add_launch(*last->job);
  result.job.inputs = 0;  // They would be divided among the steps of another launch.
  result.job_steps = last->coverage->ended ? last->coverage->steps() : 0;
}

}  // namespace trainbench::inline engine
