#include "runners/engine/schedule/follow.hpp"

#include <algorithm>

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

}  // namespace

void follow_job(Side& side, Measurement& result) {
  auto program = side.program;
  AgentConfig{.samples_lines = "1"}.add_to(program.command.env);
  program.command.env[seed_variable] = "0";
  std::optional<Sample> last;
  try {
    Worker worker(std::move(program), side.loaded);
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
