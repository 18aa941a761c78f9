#include "runners/engine/bisect/commit_runner.hpp"

#include <algorithm>

#include "runners/analysis/gate/judge.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {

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
  if (const auto& profile = inspected(like, commit).profile; profile && profile->counts_only)
    experiment_.profile(inspected_.at({like.id, commit}), Arm::head, Priority::evidence,
                        Focus::timed_steps);
  return inspected(like, commit);
}

CaseResult CommitRunner::alternated(const CaseResult& like, Node commit, Node reference) {
  const std::tuple key(like.id, commit, reference);
  if (!pairs_.contains(key)) {
    auto case_run = case_run_at(like, commit);
    const auto base = case_run_at(like, reference);
    case_run.pair_with(*base.head, base.result);
    pairs_[key] = case_run;
  }
  auto& case_run = pairs_.at(key);
  experiment_.time({&case_run},
                   fmt::format("timing {:.12} against {:.12}, launch {}", ancestry_.hash(commit),
                               ancestry_.hash(reference), case_run.result.launches.size() + 1));
  if (case_run.result.status != Status::ok) throw CommitError{commit, case_run.result.message};
  if (case_run.base == nullptr) throw CommitError{reference, case_run.result.base.value().message};
  if (const auto& covered = case_run.result.coverage;
      covered && covered->steps() < steps_covered(like))
    throw CommitError{commit, "it ends sooner than the bad end does"};
  return case_run.result;
}

}  // namespace trainbench::inline engine
