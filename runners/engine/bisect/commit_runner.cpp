#include "runners/engine/bisect/commit_runner.hpp"

#include <algorithm>

#include "runners/analysis/gate/equal_data.hpp"
#include "runners/analysis/gate/judge.hpp"
#include "runners/engine/schedule/summary.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::int64_t most_profiled_steps = 200;

// A job that ends sooner on the same data has only changed its batch.
bool ends_sooner(const Measurement& side, const Measurement& end) {
  constexpr double least_share = 0.9;
  return has_ended(side) && steps_covered(side) < steps_covered(end) &&
         covered_data_ratio(side, end) < least_share;
}

}  // namespace

CommitRunner::CommitRunner(const RunRequest& request, const Ancestry& ancestry,
                           const ProgressSink& sink)
    : request_(request), ancestry_(ancestry), sink_(sink), experiment_(sink) {}

CaseRun CommitRunner::case_run_at(const CaseResult& like, Node commit) {
  const auto& target_set = request_.target_set;
  Selection selection;
  const auto holds_it = [&](const auto& target) {
    selection = {.suites = {suite_of(like.id)},
                 .scale = like.key.scale,
                 .filter = [&](const std::string& id) { return id == like.id; }};
    if (like.custom) selection.axes = request_.selection.axes;
    target->narrow(selection);
    return selection.filter(like.id);
  };
  const auto* target = std::ranges::find_if(target_set.targets, holds_it)->get();
  try {
    if (!sides_.contains({target, commit})) {
      experiment_.close();
      sink_.show(fmt::format("preparing commit {:.12}", ancestry_.hash(commit)), "");
      sides_[{target, commit}] =
          target->open_commit(ancestry_.hash(commit), target_set.setup, target_set.timeout);
    }
    auto case_runs = make_plan({{&sides_.at({target, commit}), selection}}).case_runs;
    if (case_runs.empty()) throw CommitError{commit, "it does not have the case " + like.id};
    if (auto why = incomparability(like, case_runs.front().result); !why.empty())
      throw CommitError{commit, std::move(why)};
    case_runs.front().cover_like(like);
    case_runs.front().counted = like.counted.value_or(StepRange{});
    return case_runs.front();
  } catch (const InputError& error) {
    throw CommitError{commit, error.what()};
  }
}

const CaseResult& CommitRunner::inspected(const CaseResult& like, Node commit) {
  if (!inspected_.contains({like.id, commit})) {
    auto case_run = case_run_at(like, commit);
    sink_.show(fmt::format("counting the work of {:.12}", ancestry_.hash(commit)), like.id);
    experiment_.close();
    experiment_.check(case_run, Arm::head);
    experiment_.count(case_run, Arm::head);
    inspected_[{like.id, commit}] = case_run;
  }
  const auto& result = inspected_.at({like.id, commit}).result;
  if (result.status != Status::ok) throw CommitError{commit, result.message};
  return result;
}

const CaseResult& CommitRunner::profiled(const CaseResult& like, Node commit) {
  if (const auto& profile = inspected(like, commit).profile; profile && profile->counts_only) {
    auto& case_run = inspected_.at({like.id, commit});
    if (like.job.followed) case_run.steps = std::min(steps_covered(like), most_profiled_steps);
    experiment_.profile(case_run, Arm::head, Priority::evidence, Focus::timed_steps);
  }
  return inspected(like, commit);
}

// Only a count tells how much data a step holds. It costs a launch, so it needs a sign that the
// batch has changed within the range.
CaseResult CommitRunner::with_data(const CaseResult& like, CaseResult paired, Node commit,
                                   Node reference) {
  auto& base = paired.base.value();
  const auto has_other_length = [&](const Measurement& side) {
    return has_ended(side) && steps_covered(side) != steps_covered(like);
  };
  if (!(like.base && data_ratio(like, *like.base) != 1) && !has_other_length(paired) &&
      !has_other_length(base))
    return paired;
  const auto take_counts = [&](Measurement& side, Node node) {
    const auto& counted = inspected(like, node);
    std::tie(side.work, side.samples, side.tokens) =
        std::tie(counted.work, counted.samples, counted.tokens);
  };
  take_counts(paired, commit);
  take_counts(base, reference);
  return paired;
}

CaseResult CommitRunner::alternated(const CaseResult& like, Node commit, Node reference,
                                    std::int64_t steps) {
  const std::tuple key(like.id, commit, reference, steps);
  if (!pairs_.contains(key)) {
    auto case_run = case_run_at(like, commit);
    const auto base = case_run_at(like, reference);
    case_run.pair_with(*base.head, base.result);
    if (steps > 0) {
      case_run.steps = steps;
      case_run.follows = false;
    }
    pairs_[key] = case_run;
  }
  auto& case_run = pairs_.at(key);
  experiment_.time({&case_run},
                   fmt::format("timing {:.12} against {:.12}, launch {}", ancestry_.hash(commit),
                               ancestry_.hash(reference), case_run.result.launches.size() + 1));
  if (case_run.result.status != Status::ok) throw CommitError{commit, case_run.result.message};
  if (case_run.base == nullptr) throw CommitError{reference, case_run.result.base.value().message};
  auto paired = with_data(like, case_run.result, commit, reference);
  // A job that is cut short would look fast. The regression itself may be that it grew longer.
  if ((steps == 0 || steps_covered(paired) < steps) && ends_sooner(paired, like) &&
      (!like.base || ends_sooner(paired, *like.base)))
    throw CommitError{commit, "it ends sooner than both ends of the range do"};
  return paired;
}

CaseResult CommitRunner::summarised(const CaseResult& like, Node commit, Node reference,
                                    std::int64_t steps, bool with_lines) {
  const std::tuple key(like.id, commit, reference, steps);
  // A search that was resumed has its answers from the journal, and no launches.
  if (!pairs_.contains(key) || pairs_.at(key).result.launches.empty())
    alternated(like, commit, reference, steps);
  auto& case_run = pairs_.at(key);
  if (case_run.base == nullptr) throw CommitError{reference, case_run.result.base.value().message};
  for (const auto arm : {Arm::head, Arm::base}) {
    summarise(case_run.measurement(arm), case_run.head->origin.environment);
    if (with_lines) experiment_.sample_job(case_run, arm, Priority::evidence);
  }
  return with_data(like, case_run.result, commit, reference);
}

}  // namespace trainbench::inline engine
