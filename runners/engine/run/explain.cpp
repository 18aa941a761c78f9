#include "runners/engine/run/explain.hpp"

#include "runners/engine/schedule/follow.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

// A script that ends too soon has too few steps left to time, so a second launch observes a third.
std::int64_t steps_to_observe_instead(const Reply& reply) {
  const auto& profile = reply.profile.value();
  if (!profile.coverage || !reply.message.empty()) return 0;
  const auto& last = profile.undisturbed ? profile.undisturbed->coverage : *profile.coverage;
  const bool enough = profile.undisturbed && 2 * last.steps() >= profile.coverage->steps();
  return last.ended && !enough && last.last >= 4 ? last.last / 3 : 0;
}

}  // namespace

ProfiledScript profile_script(const Script& script, std::int64_t steps, Seconds patience,
                              const ProgressSink& sink, bool follows) {
  // The agent enforces `patience` step by step. This limit only catches an agent that is stuck.
  Side side{.program = script.program({}, patience * (3 + steps) + std::chrono::seconds(60))};
  auto& program = side.program;
  sink.say("The script will be launched up to five times, with TRAINBENCH=1, and ended early. " +
           script.fate_of_writes());
  CaseRun case_run{.result = {.id = script.id()}, .head = &side};
  auto& result = case_run.result;
  Experiment experiment(sink);
  const auto profile_once = [&] {
    side.handshake = experiment.request_handshake(case_run);
    if (side.handshake.used_for_detection) {
      pin_step(program, side.handshake);
      side.handshake = experiment.request_handshake(case_run);
    }
    return experiment.take_own_profile(case_run);
  };
  const auto launch = [&](std::int64_t observed) {
    AgentConfig{.explain_steps = std::to_string(observed),
                .explain_patience = fmt::to_string(patience.count())}
        .add_to(program.command.env);
    try {
      try {
        return profile_once();
      } catch (const Fault& fault) {
        // The observer runs compiled code eagerly, which may need more memory than the job does.
        if (fault.status != Status::out_of_memory || fault.killed) throw;
        experiment.close();
        AgentConfig{.unobserved = "the observer ran out of memory"}.add_to(program.command.env);
        return profile_once();
      }
    } catch (const Fault& fault) {
      throw InputError("{} cannot be explained: {}", program.traits.title, fault.message);
    }
  };
  auto reply = launch(steps);
  if (const auto fewer = steps_to_observe_instead(reply); fewer > 0) {
    // The counts stay those of all its steps, as `bench run` would give them.
    const auto whole = result;
    auto again = launch(fewer);
    again.profile.value().coverage = reply.profile->coverage;
    reply.profile = std::move(again.profile);
    reply.sample = again.sample;
    std::tie(result.work, result.samples, result.tokens, result.training) =
        std::tie(whole.work, whole.samples, whole.tokens, whole.training);
  }
  result.message = reply.message;
  result.step = side.handshake.step;
  result.step_name = side.handshake.step_name;
  result.series.add(metrics::compiling, reply.prepared.value().compile_seconds);
  result.series.add(metrics::setup, reply.prepared.value().setup_seconds);
  result.coverage = reply.profile.value().coverage;
  const auto& real = reply.profile->undisturbed;
  if (const auto last = real ? real->coverage : result.coverage; last && last->ended)
    result.job_steps = last->last - 1;
  result.profile = reply.profile;
  if (auto why = divergence_of(reply.training.value_or(TrainingTrace{})); !why.empty()) {
    result.status = Status::invalid;
    result.message = std::move(why);
  } else if (!reply.message.empty()) {
    result.status = Status::timeout;
  } else if (reply.sample) {
    result.seconds = reply.sample->seconds;
  } else {
    result.seconds = reply.profile->seconds;
    result.message = "This time is under the profiler, which slows small operators.";
  }
  if (result.status == Status::ok) {
    AgentConfig{.explain_steps = "", .explain_patience = ""}.add_to(program.command.env);
    case_run.suite = &side.handshake.suites.at(0);
    experiment.trace(case_run, Arm::head, Priority::required);
  }
  if (follows && result.status == Status::ok) {
    sink.show("following the job", result.id);
    experiment.close();
    follow_job(side, result);
  }
  return {result, side.handshake, {side.loaded.begin(), side.loaded.end()}};
}

}  // namespace trainbench::inline engine
