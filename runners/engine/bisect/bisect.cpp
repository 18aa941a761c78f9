#include "runners/engine/bisect/bisect.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runners/analysis/gate/baselines.hpp"
#include "runners/analysis/gate/judge.hpp"
#include "runners/analysis/gate/merge.hpp"
#include "runners/engine/bisect/driver.hpp"
#include "runners/engine/bisect/environment_diff.hpp"
#include "runners/engine/checkout/added_files.hpp"
#include "runners/engine/checkout/checkout.hpp"
#include "runners/engine/run/run.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/system/process/interrupt.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

// Returns the baselines that a run on this machine is gated on.
Record stored_results(const BisectRequest& request, const Record& run) {
  if (request.baseline) return read_record(*request.baseline);
  Record all;
  for (const auto& suite : run.suites) {
    const BaselineStore store(request.run.gate.baselines);
    if (auto baseline = store.find(run.environment, suite.name, suite.scale))
      append_record(all, std::move(baseline->record));
  }
  return all;
}

// A verdict that names no commit may still have one in its baseline.
std::string reference_commit(const BisectRequest& request, const Record& failed,
                             const Verdict& verdict) {
  if (!verdict.reference_commit.empty() || failed.run.value().against_live_code)
    return verdict.reference_commit;
  const auto references = references_in(stored_results(request, failed));
  return references.contains(verdict.id) ? references.at(verdict.id).origin.commit : "";
}

// A commit that lacks a file of the command is lent the head's. That suits a wrapper, but a file
// that has changed since it came would make the oldest commits look like the newest.
void check_lent_files(const TargetSet& target_set, const Range& range, Bisection& found) {
  for (const auto& target : target_set.targets) {
    const auto& repository = target->repository().value();
    const auto checkout = check_out(repository, range.good);
    if (added_files_among(target->inputs(), repository, checkout.root).empty()) continue;
    const auto good = target->open_commit(range.good, target_set.setup, target_set.timeout);
    const auto lent =
        added_files_among(files_named_by(good.program.command), repository, checkout.root);
    for (const auto& file : lent | std::views::keys) {
      if (const auto first = added_and_then_changed(file, repository, checkout.root)) {
        throw InputError(
            "the good commit lacks {}, which has changed since it was added; give --good {:.12}, "
            "the commit that added it",
            file.string(), *first);
      }
      found.notes.push_back(fmt::format(
          "Commits from before {} was added ran the new copy, so what it costs was not measured.",
          file.string()));
    }
  }
}

Record compare_ends(RunRequest request, const Range& range, const Journal& journal,
                    const ProgressSink& sink) {
  request.out = journal.record_path();
  if (journal.resumes()) {
    if (auto earlier = read_record(request.out); earlier.complete) return earlier;
    request.resume = request.out;
  }
  request.target_set.commit = range.bad;
  request.against = AgainstCommit{range.good};
  request.invocation.arguments.clear();
  request.invocation.repeated.insert(request.invocation.repeated.end(), {"--against", range.good});
  return run(std::move(request), sink).record;
}

std::string headline_for(const std::vector<Culprit>& culprits) {
  std::vector<std::string> names;
  for (const auto& culprit : culprits) {
    auto name = culprit.commit.substr(0, 12);
    if (!culprit.untested.empty())
      name +=
          fmt::format(" (or {} before it)", counted(culprit.untested.size(), "untested commit"));
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  return names.size() == 1 ? fmt::format("Commit {} caused the regression.", names.front())
                           : fmt::format("{} commits caused the regression: {}.", names.size(),
                                         fmt::join(names, ", "));
}

void conclude_without_culprit(Bisection& found, const BisectRequest& request, const Record& ends,
                              bool ends_differ, bool forked) {
  const auto tally = tally_of(ends);
  const auto has_a_failed_side = [](const CaseResult& result) {
    return (has_failed(result) && !result.status_expected) ||
           (result.base && has_failed(*result.base));
  };
  if (ends_differ || tally.regressed > 0) {
    found.headline = "The two ends differ, and no one commit could be shown to be the cause.";
  } else if (std::ranges::any_of(ends.cases, has_a_failed_side)) {
    found.headline = "One of the two ends does not run, so they could not be compared.";
  } else if (tally.judged == 0 || tally.undecided > 0 ||
             ends.outcome.value().exit != static_cast<int>(Exit::passed)) {
    found.headline = "The two ends could not be told apart, so there is nothing to bisect.";
    std::ranges::copy(ends.outcome.value().problems, std::back_inserter(found.notes));
  } else if (forked) {
    found.headline = "The bad end is no slower than the commit at which the two branches part.";
  } else {
    found.headline =
        "The bad end is no slower than the good one today, so no commit is to blame. If it was "
        "slower before, the machine or a dependency changed.";
    std::ranges::move(changes_outside_the_code(stored_results(request, ends), ends),
                      std::back_inserter(found.notes));
  }
}

}  // namespace

void aim_at_failure(BisectRequest& request, const Record& failed, const std::string& name) {
  std::set<std::string> ids;
  std::set<std::string> references;
  for (const auto& verdict : failed.verdicts) {
    if (!fails_the_run(verdict) || !request.run.selection.filter(verdict.id)) continue;
    ids.insert(verdict.id);
    references.insert(reference_commit(request, failed, verdict));
  }
  if (ids.empty())
    throw InputError("nothing regressed in {}; give the record of a run that failed", name);
  references.erase("");
  if (request.good.empty() && references.empty())
    throw InputError("what {} was compared with names no commit; give --good REV", name);
  if (request.good.empty()) {
    // Baselines may have been accepted case by case. The oldest is good for all of them.
    const auto& repository = request.run.target_set.targets.front()->repository();
    request.good = repository ? common_ancestor(*repository, references) : *references.begin();
  }
  const auto origin = references_in(failed).at(*ids.begin()).origin;
  if (request.bad.empty() && origin.commit.empty())
    throw InputError("{} was not measured in a git repository; give --bad REV", name);
  if (request.bad.empty()) request.bad = origin.commit;
  if (origin.dirty && origin.commit.starts_with(request.good)) {
    throw InputError(
        "{} compared uncommitted changes with the commit that they are on, so the regression is in "
        "those changes, and there are no commits to bisect",
        name);
  }
  if (origin.dirty)
    request.notes.emplace_back(
        "The run that failed had uncommitted changes, which no commit holds.");
  request.run.selection.filter = [ids](const std::string& id) { return ids.contains(id); };
  request.run.selection.scale = references_in(failed).at(*ids.begin()).result.key.scale;
}

Record bisect(BisectRequest request, const ProgressSink& sink) {
  const auto& repository = request.run.target_set.targets.front()->repository();
  if (!repository)
    throw InputError("bisect needs a git repository with a commit, and there is none here");
  const auto range = range_between(*repository, request.good, request.bad);
  if (repository->dirty && range.bad == repository->commit && request.notes.empty())
    request.notes.emplace_back("Only commits are measured, so your uncommitted changes are not.");
  const bool forked = resolve(repository->root, request.good) != range.good;
  if (forked) {
    request.notes.push_back(
        fmt::format("{} is on another branch, so the good end is {:.12}, where the two part. What "
                    "that branch gained later is not measured.",
                    request.good, range.good));
  }
  Bisection found{.good = range.good,
                  .bad = range.bad,
                  .commits = std::ssize(range.commits),
                  .notes = request.notes};
  check_lent_files(request.run.target_set, range, found);
  Journal journal(fmt::format("{} {} {} {}", std::filesystem::current_path().string(), range.good,
                              range.bad, request.run.invocation.arguments),
                  request.restart);
  sink.say(fmt::format("{} {}, from {:.12} to {:.12}.",
                       journal.resumes() ? "Going on with" : "Bisecting",
                       counted(range.commits.size(), "commit"), range.good, range.bad));
  try {
    auto ends = compare_ends(request.run, range, journal, sink);
    BisectDriver driver(request.run, range, journal, sink);
    driver.search(ends, found);
    for (auto& culprit : found.culprits)
      culprit.subject = subject_line(*repository, culprit.commit);
    found.probes = static_cast<std::int64_t>(journal.answers_given());
    if (found.culprits.empty()) {
      conclude_without_culprit(found, request, ends, driver.ends_differ(), forked);
    } else {
      found.headline = headline_for(found.culprits);
    }
    journal.discard();
    ends.bisection = std::move(found);
    return ends;
  } catch (const Interrupted&) {
    sink.say("Interrupted. The same command goes on from here, and --restart begins again.");
    throw;
  } catch (const InputError&) {
    if (journal.answers_given() == 0) journal.discard();
    throw;
  }
}

Record bisect_each(const std::vector<BisectRequest>& requests, const ProgressSink& sink) {
  NamedRecords parts;
  Bisection all;
  for (const auto& request : requests) {
    const auto& found = parts.emplace_back("a job", bisect(request, sink)).second.bisection.value();
    if (parts.size() == 1) {
      all = found;
      continue;
    }
    all.probes += found.probes;
    std::ranges::copy(found.culprits, std::back_inserter(all.culprits));
    if (!all.culprits.empty()) all.headline = headline_for(all.culprits);
    for (const auto& note : found.notes) {
      if (std::ranges::count(all.notes, note) == 0) all.notes.push_back(note);
    }
  }
  auto whole = join(parts);
  whole.bisection = all;
  return whole;
}

}  // namespace trainbench::inline engine
