#include "runners/engine/tune/trial_runner.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/gate/same_training.hpp"
#include "runners/analysis/stats/launches.hpp"
#include "runners/engine/schedule/follow.hpp"
#include "runners/engine/schedule/summary.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

constexpr double timed_seconds = 2;
constexpr double warm_up_seconds = 0.6;
constexpr std::int64_t least_warm_up = 3;  // torch.compile may still compile in steps 2 and 3.

Side open_plain(const Script& script, const TargetSet& target_set, const ProgressSink& sink) {
  sink.show("starting the script", "");
  auto side = script.open_with({.levers = "?"}, target_set.setup, target_set.timeout);
  AgentConfig{.levers = ""}.add_to(side.program.command.env);
  return side;
}

std::optional<double> largest_loss_gap(const TrainingTrace& one, const TrainingTrace& other) {
  std::optional<double> largest;
  for (std::size_t i = 0; i < std::min(one.losses.size(), other.losses.size()); ++i) {
    const double loss = one.losses[i].value_or(0);
    const double reference = other.losses[i].value_or(0);
    if (reference != 0) largest = std::max(largest.value_or(0), std::abs(loss / reference - 1));
  }
  return largest;
}

// The untimed steps count for what they take beyond steady ones, as when they compile.
double start_seconds(const Measurement& trial, std::int64_t warm_up) {
  const double steady = trial.launches.front().front() * static_cast<double>(warm_up);
  return value_of(trial, metrics::setup).value_or(0) +
         std::max(0.0, value_of(trial, metrics::first_step).value_or(0) - steady);
}

}  // namespace

double Candidate::extra_setup() const {
  constexpr double seconds_that_matter = 1;
  const double extra = extra_setups.empty() ? 0 : median(extra_setups);
  return extra < seconds_that_matter ? 0 : extra;
}

std::vector<std::string> Candidate::names() const {
  std::vector<std::string> all(levers.size());
  std::ranges::transform(levers, all.begin(), &Suggestion::name);
  return all;
}

TrialRunner::TrialRunner(const Script& script, const TargetSet& target_set, std::int64_t steps,
                         const ProgressSink& sink)
    : sink_(sink), side_(open_plain(script, target_set, sink)), experiment_(sink) {
  if (suggestions().empty())
    throw InputError(
        "the levers of `bench tune` are for PyTorch, and {} does not use it; try `bench explain`",
        side_.origin.command);
  Selection selection{.scale = "quick"};
  script.narrow(selection);
  auto plan = make_plan({{&side_, selection}});
  suites_ = plan.suites;
  case_run_ = plan.case_runs.front();
  case_run_.steps = steps;
  experiment_.time({&case_run_}, "finding out where the time goes");
  experiment_.count(case_run_, Arm::head);
  if (case_run_.result.status == Status::ok)
    experiment_.profile(case_run_, Arm::head, Priority::evidence);
  experiment_.close();
  if (case_run_.result.status != Status::ok || !case_run_.result.profile) {
    throw InputError("{} cannot be tuned: {}{}", side_.origin.command, case_run_.result.message,
                     case_run_.result.uncounted);
  }
  choose_steps(steps);
  launch_time_ = Clock::now() - start_;
}

void TrialRunner::choose_steps(std::int64_t wanted) {
  auto& result = case_run_.result;
  const double step = std::exchange(result.launches, {}).front().front();
  result.turn_seconds.clear();
  result.turn_steps.clear();
  case_run_.turns.clear();
  // The timed steps or the profiled ones may have gone further into the script.
  auto last = result.coverage.value();
  const auto& profile = result.profile.value();
  const auto later = profile.undisturbed ? profile.undisturbed->coverage : profile.coverage.value();
  if (later.last > last.last) last = later;
  const auto lasting = [&](double seconds, std::int64_t least, std::int64_t most) {
    return std::clamp<std::int64_t>(std::llround(seconds / step), least, most);
  };
  case_run_.warm_up = lasting(warm_up_seconds, least_warm_up, 19);
  case_run_.steps = wanted > 0 ? wanted : lasting(timed_seconds, 4, 400);
  if (wanted == 0 && case_run_.steps > 20)
    case_run_.steps -= case_run_.steps % 20;  // The turns come out even.
  if (!last.ended) {
    if (wanted == 0)
      case_run_.steps = std::min(
          case_run_.steps, std::max<std::int64_t>(4, (last.last - case_run_.warm_up) / 20 * 20));
    return;
  }
  if (last.last < least_warm_up + 3) {
    throw InputError(
        "tuning needs a script of at least {} steps, and {} ends after {}; let it train for longer",
        least_warm_up + 3, side_.origin.command, last.last);
  }
  case_run_.warm_up = std::clamp(last.last / 4, least_warm_up, case_run_.warm_up);
  case_run_.steps = std::min(case_run_.steps, last.last - case_run_.warm_up - 2);
}

// With no launches behind it, every trial starts from the same seed.
CaseRun TrialRunner::fresh_case_run(Side& side) const {
  auto case_run = case_run_;
  case_run.head = &side;
  case_run.result = blank_result(side_, *case_run_.suite, case_run_.result.key);
  return case_run;
}

Side TrialRunner::side_for(const Candidate& candidate, Seconds patience) const {
  auto side = side_;
  auto& program = side.program;
  program.timeout = std::min(program.timeout, std::max(patience, 3 * launch_time_));
  AgentConfig{.levers = fmt::format("{}", fmt::join(candidate.names(), ","))}.add_to(
      program.command.env);
  for (const auto& lever : candidate.levers)
    program.command.env.insert(lever.env.begin(), lever.env.end());
  return side;
}

void TrialRunner::run_trials(const std::vector<Candidate*>& candidates, const std::string& stage,
                             Seconds patience) {
  std::deque<Side> sides;
  std::deque<CaseRun> case_runs{fresh_case_run(side_)};
  for (const auto* candidate : candidates) {
    case_runs.push_back(fresh_case_run(sides.emplace_back(side_for(*candidate, patience))));
  }
  std::vector<CaseRun*> all(case_runs.size());
  std::ranges::transform(case_runs, all.begin(), [](CaseRun& case_run) { return &case_run; });
  const auto began = Clock::now();
  experiment_.time(all, stage);
  experiment_.close();
  const Seconds each = (Clock::now() - began) / static_cast<double>(case_runs.size());
  launch_time_ = std::min(each, 1.2 * launch_time_);  // A compilation is not repeated.

  const auto& plain = case_runs.front().result;
  if (plain.status != Status::ok)
    throw InputError("{} failed with no lever pulled: {}", side_.origin.command, plain.message);
  case_run_.result.launches.push_back(plain.launches.front());
  case_run_.result.coverage = plain.coverage;
  case_run_.turns = case_runs.front().turns;  // Later launches then take the same turns.
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    auto& candidate = *candidates[i];
    const auto& result = case_runs[i + 1].result;
    if (result.status == Status::timeout) {
      candidate.failure = "it took too long to start; a larger --budget would wait for it";
    } else if (result.status != Status::ok) {
      candidate.failure = result.message;
    } else if (result.coverage && result.coverage->steps() < plain.coverage.value().steps()) {
      candidate.failure = "the script ends sooner with it";
    } else {
      candidate.log_ratios.push_back(
          std::log(result.launches.front().front() / plain.launches.front().front()));
      candidate.extra_setups.push_back(start_seconds(result, case_run_.warm_up) -
                                       start_seconds(plain, case_run_.warm_up));
    }
  }
}

const Measurement& TrialRunner::job() {
  if (job_) return *job_;
  sink_.show("following the job", "");
  experiment_.close();
  follow_job(side_, job_.emplace(Measurement{.job_steps = case_run_.result.job_steps}));
  return *job_;
}

double TrialRunner::step_seconds() const {
  return std::exp(median(log_medians(case_run_.result.launches)));
}

std::optional<TrainingTrace> TrialRunner::record_training(Side& side, std::int64_t steps,
                                                          const Perturbation& perturbation) {
  auto case_run = fresh_case_run(side);
  return experiment_.record_training(case_run, Arm::head, steps, perturbation);
}

// Both sides are allowed the rounding of the plain script's arithmetic, so that a lever which makes
// it coarser shows as a difference.
void TrialRunner::check_training(Candidate& candidate) {
  sink_.show(fmt::format("checking what it learns with {}", fmt::join(candidate.names(), " and ")),
             "");
  const auto steps =
      case_run_.warm_up +
      (std::ranges::any_of(candidate.levers, &Suggestion::acts_late) ? case_run_.steps : 0);
  auto& plain = recorded_[steps];
  if (!plain.training) plain.training = record_training(side_, steps);
  auto side = side_for(candidate, side_.program.timeout);
  Measurement pulled{.training = record_training(side, steps)};
  if (!pulled.training || !plain.training) {
    candidate.training = {.message = "neither a loss nor the weights could be read"};
    if (plain.training) candidate.failure = "it failed in the launch for the training check";
    return;
  }
  candidate.failure = divergence_of(*pulled.training);
  pulled.training->rounding = plain.training->rounding =
      std::max(plain.training->rounding, case_run_.result.rounding);
  candidate.loss_difference = largest_loss_gap(*pulled.training, *plain.training);
  // Only a lever that might be recommended is worth the launches that perturbed runs take.
  const bool worth_perturbing =
      candidate.estimate().centre < 0 &&
      std::ranges::none_of(candidate.levers, &Suggestion::changes_numerics);
  while (const auto rounding =
             worth_perturbing ? perturbation_needed(pulled, plain) : std::nullopt) {
    sink_.show("telling a change from rounding", "");
    const auto perturbed = record_training(
        side_, steps, {.rounding = *rounding, .seed = std::ssize(plain.perturbed_runs)});
    if (!perturbed) break;  // The verdict then says that rounding could not be ruled out.
    plain.perturbed_runs.push_back(*perturbed);
  }
  candidate.training = compare_training(pulled, plain);
}

Record TrialRunner::record() {
  update_fingerprint(side_);
  auto result = case_run_.result;
  summarise(result, side_.origin.environment);
  return {.date = side_.origin.date,
          .environment = side_.origin.environment,
          .origins = {{result.origin, side_.origin}},
          .suites = suites_,
          .cases = {result},
          .findings = find_causes(result)};
}

}  // namespace trainbench::inline engine
