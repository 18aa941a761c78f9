// An Experiment's instruments: checks, work counts, profiles, device traces and training traces.
//
// Each instrument estimates its price from the timed step and runs inside attempt(), which skips it
// if the budget is too short and turns a Fault into a failed side. ask() reuses the live worker
// where it can, and retries after a kill or, with the other workers ended, after running out of
// memory. A script cannot repeat a step, so it is relaunched when the wanted steps have passed.
#include <algorithm>
#include <cmath>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/analysis/traces/trace_files.hpp"
#include "runners/engine/schedule/experiment.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t second_step = 2;  // Step 1 of a script is its set-up.
constexpr double observer_slowdown = 2;  // It is assumed until the operators have been counted.
constexpr Seconds cost_of_observing_an_operator = 150us;
constexpr Seconds max_count_time = 150s;           // No budget allows a longer count.
constexpr double most_traced_operators = 200'000;  // The profiler keeps every event in memory.

Seconds step_of(const Measurement& side) {
  return Seconds(side.launches.empty() ? side.seconds.value_or(0) : median(side.launches.back()));
}

std::int64_t steps_within(Seconds time, Seconds step, double least, double most) {
  return std::llround(std::clamp(time / std::max<Seconds>(step, 1ns), least, most));
}

// Chooses the steps that follow the timed ones, or the first ones if the script has none left.
StepRange steps_to_count(const Measurement& side) {
  const auto& timed = side.coverage;
  const auto step = step_of(side);
  const std::int64_t steps = step < 0.4s ? 5 : step < 2s ? 2 : 1;
  if (!timed) return {.steps = steps};
  return {.first = timed->ended ? second_step : timed->last + 1, .steps = steps};
}

// A case in windows is set up anew, warmed up, and observed for one window.
Seconds cost_of_a_case(const Measurement& side, Seconds warm_up) {
  return Seconds(value_of(side, metrics::setup).value_or(0)) + std::max(warm_up, step_of(side)) +
         observer_slowdown * step_of(side) * static_cast<double>(side.steps_per_turn);
}

void take_profile(Reply& reply, Measurement& side) {
  side.profile = std::move(reply.profile);
  // The ranks' times are better known from the timed launches.
  for (std::size_t i = 0; i < std::min(side.ranks.size(), reply.ranks.size()); ++i) {
    reply.ranks[i].seconds = side.ranks[i].seconds;
    reply.ranks[i].communication_seconds = side.ranks[i].communication_seconds;
  }
  if (!reply.ranks.empty()) side.ranks = std::move(reply.ranks);
}

void leave_uncounted(Measurement& side, const std::string& why) {
  side.uncounted = why;
  side.warnings.push_back("its work is not counted: " + why);
}

void take_counts(Reply& reply, Measurement& side) {
  side.work = reply.uncounted.empty() ? reply.work : std::nullopt;
  if (!reply.uncounted.empty()) leave_uncounted(side, reply.uncounted);
  side.recounts.clear();
  side.samples = reply.samples;
  side.tokens = reply.tokens;
  take_profile(reply, side);
  if (!reply.training) return;
  side.rounding = reply.training->rounding;
  if (side.training) {
    side.training->rounding = std::max(side.training->rounding, side.rounding);
  } else if (!reply.training->losses.empty() || !reply.training->weights.empty()) {
    side.training = reply.training;
  }
}

Fault fault_of(const CheckResult& check) {
  return {Status::invalid, fmt::format("fails \"{}\": {}", check.name, check.detail)};
}

}  // namespace

// Any live launch will do, unless the request needs a certain seed.
Reply Experiment::ask(CaseRun& case_run, Arm arm, Request request,
                      std::optional<std::size_t> seed) {
  request.key = case_run.measurement(arm).key;
  const auto worker = Pool::key_of(case_run, arm);
  const auto steps = static_cast<double>(2 + request.first + request.steps);
  for (bool crowded = false;;) {
    const auto live = pool_.seed_of(worker);
    const bool starts = !live || live != seed.value_or(*live);
    pool_.open({worker}, seed.value_or(live.value_or(0)),
               crowded || case_run.runs_sequentially || (starts && case_run.repeats_steps()));
    try {
      return pool_[worker].ask(request, steps * case_run.side(arm)->program.timeout);
    } catch (const Fault& fault) {
      if (fault.status == Status::skipped) throw;
      const bool shared = pool_.size() > 1;
      pool_.close(worker);
      if (case_run.forgives(fault)) continue;
      if (!shared || !may_be_memory(case_run, fault) || std::exchange(crowded, true)) throw;
    }
  }
}

// A script that has been timed may end before it has taken these steps too. A fresh launch then
// takes its first ones instead.
Reply Experiment::ask_for_steps(CaseRun& case_run, Arm arm, Request request) {
  const auto worker = Pool::key_of(case_run, arm);
  const bool used = pool_.seed_of(worker) && pool_[worker].has_stepped();
  if (!case_run.repeats_steps() || !(used || request.first > second_step))
    return ask(case_run, arm, request);
  try {
    auto reply = ask(case_run, arm, request);
    const bool ended = reply.profile && reply.profile->coverage && reply.profile->coverage->ended;
    if (!ended || request.counts_only) return reply;
  } catch (const Fault& fault) {
    if (fault.status != Status::skipped) throw;
  }
  pool_.close(worker);
  request.first = 0;
  return ask(case_run, arm, request);
}

// Returns false if the budget did not allow the work.
bool Experiment::attempt(CaseRun& case_run, Arm arm, Priority priority, Seconds cost,
                         const std::function<void()>& work) {
  const auto deadline = budget_.allow(priority, cost + estimated_start_time(case_run, arm));
  if (!deadline) return false;
  const auto outer_deadline = pool_.set_deadline(*deadline);
  bool in_time = true;
  try {
    work();
  } catch (const OutOfTime&) {
    pool_.close(Pool::key_of(case_run, arm));
    in_time = false;
  } catch (const Fault& fault) {
    case_run.fail(arm, fault);
  }
  pool_.set_deadline(outer_deadline);
  return in_time;
}

Seconds Experiment::estimated_start_time(CaseRun& case_run, Arm arm) const {
  return pool_.seed_of(Pool::key_of(case_run, arm)) ? 0s : case_run.side(arm)->start_time;
}

// A script has no checks, and neither has a program that bench only runs.
void Experiment::check(CaseRun& case_run, Arm arm) {
  const auto& traits = case_run.side(arm)->program.traits;
  if (traits.sets_up_at_start || traits.is_benchs_own) return;
  show(case_run.suite->name + ": checking", case_run);
  auto& side = case_run.measurement(arm);
  const auto run = [&] { side.checks = ask(case_run, arm, {.op = Op::check}).checks; };
  if (!attempt(case_run, arm, Priority::evidence, step_of(side), run))
    side.omitted.push_back(Omission::checks);
}

// A case that has failed a check is counted too, because its profile often shows what is wrong.
void Experiment::count(CaseRun& case_run, Arm arm) {
  (arm == Arm::base ? case_run.base_inspected : case_run.inspected) = true;
  auto& side = case_run.measurement(arm);
  if (side.status != Status::ok) return;
  show(case_run.suite->name + ": counting", case_run);
  count_work(case_run, arm);
  const auto failed = std::ranges::find(side.checks, false, &CheckResult::passed);
  if (failed == side.checks.end()) return;
  case_run.fail(arm, fault_of(*failed));
  side.status_expected = failed->expected_to_fail;
}

// Jobs that have ended must start again to be counted. Nothing is timed, so they start together.
void Experiment::restart_both_sides(CaseRun& case_run) {
  if (case_run.base == nullptr || case_run.runs_sequentially ||
      (case_run.inspected && case_run.base_inspected) || !has_ended(case_run.result) ||
      !has_ended(case_run.result.base.value()) || !case_run.result.ranks.empty())
    return;
  const std::set workers{Pool::key_of(case_run, Arm::head), Pool::key_of(case_run, Arm::base)};
  pool_.open(workers, 0, true);
  for (const auto& worker : workers) pool_[worker];
}

void Experiment::count_work(CaseRun& case_run, Arm arm) {
  auto& side = case_run.measurement(arm);
  const auto range = !case_run.repeats_steps()    ? StepRange{}
                     : case_run.counted.steps > 0 ? case_run.counted
                                                  : steps_to_count(side);
  const auto worker = Pool::key_of(case_run, arm);
  const bool fresh = pool_.seed_of(worker) && !pool_[worker].has_stepped();
  if (side.coverage && range.first <= side.coverage->last && !fresh) pool_.close(worker);
  const auto cost =
      case_run.repeats_steps()
          ? observer_slowdown * step_of(side) * static_cast<double>(range.steps)
          : cost_of_a_case(side,
                           Seconds(value_of(case_run.result, metrics::first_step).value_or(0)));
  // For a program that bench only runs, a count merely asks whether it has the case.
  const bool free = case_run.side(arm)->program.traits.is_benchs_own;
  if (cost > max_count_time && !free) {
    leave_uncounted(side, "observing its step would take about " + format_seconds(cost.count()));
    return;
  }
  const auto observe = [&] {
    Reply reply;
    restart_both_sides(case_run);
    try {
      reply = ask_for_steps(case_run, arm,
                            {.op = Op::profile,
                             .steps = range.steps,
                             .first = range.first,
                             .counts_only = case_run.repeats_steps()});
    } catch (const Fault& fault) {
      // The observer runs compiled code eagerly, which may need more memory than the job does.
      if (fault.status != Status::out_of_memory || fault.killed || !side.coverage) throw;
      reply.uncounted = "the observer ran out of memory";
    }
    take_counts(reply, side);
    if (side.profile)
      side.profile->counts_only = case_run.repeats_steps() || case_run.side(arm)->handshake.traces;
    if (side.profile && side.profile->coverage)
      side.counted = {side.profile->coverage->first, side.profile->coverage->steps()};
    if (case_run.counted.steps == 0) case_run.counted = side.counted.value_or(StepRange{});
    if (auto why = divergence_of(side.training.value_or(TrainingTrace{})); !why.empty())
      throw Fault{Status::invalid, std::move(why)};
  };
  if (!attempt(case_run, arm, free ? Priority::required : Priority::evidence, cost, observe))
    side.omitted.push_back(Omission::counts);
}

bool Experiment::recount(CaseRun& case_run, Arm arm) {
  show(case_run.suite->name + ": counting again", case_run);
  auto& side = case_run.measurement(arm);
  const auto [first, steps] = side.counted.value_or(StepRange{});
  const auto seed = side.recounts.size() + 1;
  if (case_run.repeats_steps()) pool_.close(Pool::key_of(case_run, arm));
  const auto cost = case_run.repeats_steps()
                        ? step_of(side) * static_cast<double>(first + 2 * steps)
                        : cost_of_a_case(side, {});
  return attempt(case_run, arm, Priority::evidence, cost, [&] {
    const Request request{
        .op = Op::profile, .steps = steps, .first = first, .counts_only = case_run.repeats_steps()};
    const auto work = ask(case_run, arm, request, seed).work;
    if (!work) {
      throw Fault{Status::error,
                  "the worker counts this case's work in some launches and not in others"};
    }
    side.recounts.push_back(*work);
  });
}

// A case in windows had its operators timed when they were counted, and lacks only the trace.
void Experiment::profile(CaseRun& case_run, Arm arm, Priority priority, Focus focus) {
  auto& side = case_run.measurement(arm);
  if (!side.profile) return;  // It could not even be counted.
  if (case_run.repeats_steps()) {
    show(case_run.suite->name + ": profiling", case_run);
    const auto observed =
        step_of(side) + side.work.value_or(Work{}).ops * cost_of_observing_an_operator;
    // A job that was followed to its end never had its number of steps chosen.
    const auto covered =
        std::max<std::int64_t>(case_run.steps > 0 ? case_run.steps : steps_covered(side), 1);
    const auto steps = focus == Focus::timed_steps && observed * covered < max_count_time
                           ? covered
                           : std::min(covered, steps_within(1.5s, observed, 2, 25));
    if (focus == Focus::timed_steps) pool_.close(Pool::key_of(case_run, arm));
    const auto cost = (observed + step_of(side)) * static_cast<double>(steps) + 1s;
    const bool profiled = attempt(case_run, arm, priority, cost, [&] {
      auto reply = ask_for_steps(case_run, arm, {.op = Op::profile, .steps = steps});
      take_profile(reply, side);
    });
    if (!profiled) side.warnings.emplace_back("the budget left no time for a profile");
    if (!profiled || side.status != Status::ok) return;
  }
  trace(case_run, arm, priority);
}

void Experiment::trace(CaseRun& case_run, Arm arm, Priority priority) {
  auto& side = case_run.measurement(arm);
  // A job with several ranks is traced on rank 0 only.
  if (!case_run.side(arm)->handshake.traces || !side.profile || side.profile->rank.value_or(0) != 0)
    return;
  show(case_run.suite->name + ": tracing the device", case_run);
  double operators = 1;
  for (const auto& row : side.profile->operators) operators += row.calls;
  const auto traced = step_of(side) + operators * cost_of_observing_an_operator;
  const double most = std::min(most_traced_operators / operators, 1000.0);
  auto steps = most < 1 ? 0 : steps_within(5s, traced, 1, std::floor(most));
  // A script spends half of them on warming the profiler up.
  if (case_run.repeats_steps())
    steps = std::min(2 * steps, std::max<std::int64_t>(steps_covered(side), 1));
  std::string why;
  const auto record = [&] {
    try {
      const auto reply = ask_for_steps(case_run, arm, {.op = Op::trace, .steps = steps});
      why = reply.message;
      if (!reply.trace.empty()) add_trace(reply.trace, side);
      if (reply.trace.empty() && why.empty()) why = "one period of its steps is too long for one";
    } catch (const Fault& fault) {
      // A worker that is still there to say so has only declined. One that died has failed.
      if (fault.status != Status::skipped &&
          (fault.status != Status::out_of_memory || fault.killed))
        throw;
      why = abbreviate_home(fault.message);
    } catch (const InputError& error) {
      why = error.what();
    }
    side.profile.value().counts_only = false;
  };
  if (steps == 0) {
    why = fmt::format("a step has {} operators, and a trace holds at most {}",
                      format_count(std::round(operators)), format_count(most_traced_operators));
    side.profile->counts_only = false;
  } else if (!attempt(case_run, arm, priority,
                      traced * static_cast<double>(std::min<std::int64_t>(steps, 16) + 2),
                      record)) {
    why = "the budget left no time for it";
  }
  if (!why.empty()) side.warnings.push_back("there is no trace of the device: " + why);
}

std::optional<TrainingTrace> Experiment::record_training(CaseRun& case_run, Arm arm,
                                                         std::int64_t steps,
                                                         const Perturbation& perturbation) {
  pool_.close(Pool::key_of(case_run, arm));
  std::optional<TrainingTrace> training;
  const auto cost = step_of(case_run.measurement(arm)) * static_cast<double>(steps);
  const bool in_time = attempt(case_run, arm, Priority::evidence, cost, [&] {
    try {
      training =
          ask(case_run, arm, {.op = Op::profile, .steps = steps, .perturbation = perturbation}, 0)
              .training;
    } catch (const Fault& fault) {
      // The script itself may object to weights that have been moved.
      if (fault.crashed || perturbation.rounding == 0) throw;
      case_run.result.warnings.push_back(
          "a launch with nudged weights, for the training check, failed: " +
          abbreviate_home(fault.message));
    }
  });
  if (!in_time) case_run.result.omitted.push_back(Omission::perturbed_runs);
  pool_.close(Pool::key_of(case_run, arm));
  return training;
}

Handshake Experiment::request_handshake(CaseRun& case_run) {
  close();
  return pool_[Pool::key_of(case_run, Arm::head)].handshake();
}

Reply Experiment::take_own_profile(CaseRun& case_run) {
  auto& worker = pool_[Pool::key_of(case_run, Arm::head)];
  auto reply = worker.ask({.op = Op::profile});
  case_run.result = {.id = case_run.result.id};
  auto taken = reply;
  take_counts(taken, case_run.result);
  case_run.result.series.add(metrics::host_memory, worker.peak_bytes());
  close();
  return reply;
}

}  // namespace trainbench::inline engine
