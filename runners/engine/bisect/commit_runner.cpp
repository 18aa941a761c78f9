#include "runners/engine/bisect/commit_runner.hpp"

#include <algorithm>

#include "runners/analysis/gate/judge.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {

CommitRunner::CommitRunner(const RunRequest& request, const Ancestry& ancestry,
                           const ProgressSink& sink)
    : request_(request), ancestry_(ancestry), sink_(sink), experiment_(sink) {}

CaseRun CommitRunner::job_at(const CaseResult& like, Node commit) {
  const auto& target = request_.target;
  Selection selection;
  const auto holds_it = [&](const auto& kind) {
    selection = {.suites = {suite_of(like.id)},
                 .scale = like.key.scale,
                 .filter = [&](const std::string& id) { return id == like.id; }};
    if (like.custom) selection.axes = request_.selection.axes;
    kind->narrow(selection);
    return selection.filter(like.id);
  };
  const auto* kind = std::ranges::find_if(target.kinds, holds_it)->get();
  try {
    if (!sides_.contains({kind, commit})) {
      experiment_.close();
      sink_.show(fmt::format("preparing commit {:.12}", ancestry_.hash(commit)), "");
      sides_[{kind, commit}] =
          kind->open_commit(ancestry_.hash(commit), target.setup, target.timeout);
    }
    auto jobs = make_plan({{&sides_.at({kind, commit}), selection}}).jobs;
    if (jobs.empty()) throw CommitError{commit, "it does not have the case " + like.id};
    if (auto why = incomparability(like, jobs.front().result); !why.empty())
      throw CommitError{commit, std::move(why)};
    jobs.front().steps = steps_covered(like);
    jobs.front().counted = steps_counted(like);
    return jobs.front();
  } catch (const InputError& error) {
    throw CommitError{commit, error.what()};
  }
}

const CaseResult& CommitRunner::inspected(const CaseResult& like, Node commit) {
  if (!inspected_.contains({like.id, commit})) {
    auto job = job_at(like, commit);
    sink_.show(fmt::format("counting the work of {:.12}", ancestry_.hash(commit)), like.id);
    experiment_.close();
    experiment_.check(job, Arm::today);
    experiment_.count(job, Arm::today);
    inspected_[{like.id, commit}] = job;
  }
  const auto& result = inspected_.at({like.id, commit}).result;
  if (result.status != Status::ok) throw CommitError{commit, result.message};
  return result;
}

const CaseResult& CommitRunner::profiled(const CaseResult& like, Node commit) {
  if (const auto& profile = inspected(like, commit).profile; profile && profile->counts_only)
    experiment_.profile(inspected_.at({like.id, commit}), Arm::today, Priority::evidence,
                        Focus::timed_steps);
  return inspected(like, commit);
}

CaseResult CommitRunner::alternated(const CaseResult& like, Node commit, Node reference) {
  const std::tuple key(like.id, commit, reference);
  if (!pairs_.contains(key)) {
    auto job = job_at(like, commit);
    const auto old = job_at(like, reference);
    job.pair_with(*old.today, old.result);
    pairs_[key] = job;
  }
  auto& job = pairs_.at(key);
  experiment_.time({&job},
                   fmt::format("timing {:.12} against {:.12}, launch {}", ancestry_.hash(commit),
                               ancestry_.hash(reference), job.result.launches.size() + 1));
  if (job.result.status != Status::ok) throw CommitError{commit, job.result.message};
  if (job.old == nullptr) throw CommitError{reference, job.result.old.value().message};
  if (const auto& covered = job.result.coverage; covered && covered->steps() < steps_covered(like))
    throw CommitError{commit, "it ends sooner than the bad end does"};
  return job.result;
}

}  // namespace trainbench::inline engine
