// A Comparison finds its reference here: baselines, an old commit or another command.
#include <algorithm>
#include <ranges>
#include <set>

#include "runners/analysis/gate/baselines.hpp"
#include "runners/analysis/gate/compare.hpp"
#include "runners/engine/checkout/added_files.hpp"
#include "runners/engine/checkout/checkout.hpp"
#include "runners/engine/run/comparison.hpp"
#include "runners/engine/run/references.hpp"
#include "runners/engine/targets/job_at_commit.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;

void Comparison::open(const AgainstBaselines& against, const ProgressSink& /*sink*/) {
  const auto& folder = request_.gate.baselines;
  if (against.file) {
    against_ = abbreviate_home(*against.file);
    const auto record = read_record(*against.file);
    references_ = references_in(record);
    const auto is_held = [&](const std::string& id) { return references_.contains(id); };
    if (!record.complete && !std::ranges::all_of(plan_.selected, is_held))
      leave_open(unfinished_reference(against_));
  } else {
    if (folder != GateOptions{}.baselines && !fs::exists(folder)) {
      notes_.push_back(
          fmt::format("The baselines folder {} does not exist.", abbreviate_home(folder)));
    }
    references_ = stored_references(folder, head_, part_.selection, plan_);
    find_lost_baselines();
  }
  migrate_references();
  for (CaseRun& case_run : case_runs_) {
    const auto* reference = reference_of(case_run);
    if (reference == nullptr) continue;
    if (case_run.steps == 0) case_run.cover_like(reference->result);
    case_run.counted = reference->result.counted.value_or(StepRange{});
    if (against.replay) replays_.pair(case_run, *reference);
  }
}

void Comparison::open(const AgainstRevision& against, const ProgressSink& sink) {
  const auto& target = part_.target;
  if (!target.repository())
    throw InputError("--against needs a git repository with a commit, and there is none here");
  const auto commit = merge_base(*target.repository(), against.revision);
  take_rules_from(*target.repository(), commit);
  open(AgainstCommit{commit}, sink);
  same_code_ = commit == head_.origin.commit && !head_.origin.dirty;
  if (!same_code_) return;
  leave_open(fmt::format(
      "--against {} is the commit that is checked out, and nothing is changed, so both sides are "
      "the same code; give --against HEAD~1 to judge that commit",
      against.revision));
}

void Comparison::take_rules_from(const Repository& repository, const std::string& base) {
  base_commit_ = base;
  const auto& project = request_.project;
  lost_ = project.lost;
  if (!project.changes.empty()) {
    notes_.push_back(
        fmt::format("The project file has changed: {}.", fmt::join(project.changes, "; ")));
  }
  const auto checkout = check_out(repository, base);
  const auto folder = resolved(request_.gate.baselines);
  const auto is_in_git = [&](const fs::path& file) {
    return is_inside(file, repository.root) &&
           !git(repository.root, {"check-ignore", "--quiet", file}).ok;
  };
  const auto then =
      project.base_baselines.value_or(checkout.root / folder.lexically_relative(repository.root));
  // An acceptance that git does not hold would never be merged, and so would never end.
  gate_.acceptances = acceptances_since(then, folder, is_in_git);
  // No change can write a policy that git does not hold.
  const bool base_has_one =
      is_inside(resolved(then / "policy.json"), checkout.root) && fs::exists(then / "policy.json");
  if (!base_has_one && !is_in_git(folder / "policy.json")) return;
  auto& policy = gate_.policy;
  try {
    policy.base_rules = read_policy(then, utc_now().substr(0, 10)).rules;
  } catch (const InputError&) {
    policy.base_rules.emplace();  // The change that fixes the file has to be able to pass.
  }
  if (policy.base_rules != policy.rules) {
    notes_.emplace_back(
        "The policy has changed. Until that is merged, the stricter of the old and the new rule "
        "counts.");
  }
}

// A job that is deleted or narrowed no longer asks for its baselines, and would vanish unseen.
void Comparison::find_lost_baselines() {
  const auto& project = request_.project;
  if (!project.whole_job) return;
  std::vector<Baseline> baselines;
  try {
    baselines = BaselineStore(request_.gate.baselines).list(head_.origin.environment.machine);
  } catch (const InputError&) {
    return;  // A damaged baseline stops only the runs that are gated on it.
  }
  for (const auto& [path, record] : baselines) {
    for (const auto& result : record.cases) {
      const auto& job = record.origins.at(result.origin).job;
      if (job.empty() || result.status != Status::ok || plan_.selected.contains(result.id))
        continue;
      if (job == request_.invocation.job && result.key.scale == part_.selection.scale) {
        lost_[result.id] = fmt::format("the job {} no longer has it", job);
      } else if (project.is_orphan && project.is_orphan(job, suite_of(result.id))) {
        lost_[result.id] = fmt::format("its job, {}, is gone or renamed", job);
      }
    }
  }
}

void Comparison::open(const AgainstCommit& against, const ProgressSink& sink) {
  against_ = fmt::format("commit {:.12}", against.commit);
  sink.show("preparing " + against_, "");
  try {
    pair_with_live(
        part_.target.open_commit(against.commit, head_.program.setup, head_.program.timeout));
  } catch (const NewSince& why) {
    leave_open(
        fmt::format("Nothing is compared with {}: {}", std::exchange(against_, {}), why.what()));
    return;
  } catch (const BaseFails& failure) {
    pair_with_failure(failure);
    return;
  }
  note_what_both_sides_share();
}

// Notes whatever has changed since the old commit and yet is the head's on both sides.
void Comparison::note_what_both_sides_share() {
  const auto& repository = part_.target.repository().value();
  const auto& base = live_.value();
  if (!base.tree.note.empty()) notes_.push_back(base.tree.note);
  const auto named = files_named_by(base.program.command);
  for (const auto& file :
       added_files_among(named, repository, base.tree.checkout) | std::views::keys) {
    leave_open(fmt::format(
        "{} is newer than {}, so both sides use the new copy, and what it costs is not gated",
        file.string(), against_));
  }
}

void Comparison::leave_open(const std::string& doubt) {
  notes_.push_back(doubt + ".");
  if (request_.gate.strict || request_.gate.require != Evidence::none) gaps_.push_back(doubt);
}

void Comparison::open(const AgainstCommand& against, const ProgressSink& /*sink*/) {
  auto base = against.targets.at(part_.number)->open_rival(head_);
  against_ = base.origin.command;
  pair_with_live(std::move(base));
}

void Comparison::pair_with_live(Side base) {
  auto& side = live_.emplace(std::move(base));
  side.origin.environment.machine = head_.origin.environment.machine;
  notes_.push_back(fmt::format("Compared with {}, in alternation.", against_));
  references_ = live_references(side, part_.selection);
  for (CaseRun& case_run : case_runs_) {
    const auto* reference = reference_of(case_run);
    if (case_run.finished || reference == nullptr ||
        !incomparability(case_run.result, reference->result).empty())
      continue;
    case_run.pair_with(side, reference->result);
  }
}

void Comparison::pair_with_failure(const BaseFails& failure) {
  fault_of_ours_ = failure.fault_of_ours;
  for (CaseRun& case_run : case_runs_) {
    if (case_run.finished) continue;
    references_[case_run.result.id] = {
        .result = case_run.result, .origin = head_.origin, .live = true};
    case_run.pair_with(head_, case_run.result);
    case_run.fail(Arm::base, {Status::error, failure.what()});
  }
}

void Comparison::migrate_references() {
  References inherited;
  for (const auto& [id, reference] : references_) {
    const auto migrated = part_.target.migrated_id(id, reference.origin);
    if (!migrated) continue;
    inherited[*migrated] = reference;
    inherited[*migrated].origin.command = head_.origin.command;  // Only its spelling differs.
  }
  references_.merge(inherited);
}

void Comparison::note_environments() {
  const auto& now = head_.origin.environment;
  std::set<std::vector<std::string>> seen{{}};
  for (const CaseRun& case_run : case_runs_) {
    const auto* reference = reference_of(case_run);
    if (reference == nullptr || reference->origin.environment.machine != now.machine) continue;
    const auto differ = differences(flatten(reference->origin.environment), flatten(now));
    if (!seen.insert(differ).second) continue;
    notes_.push_back(
        fmt::format("The environment differs (old -> new): {}.", fmt::join(differ, "; ")));
  }
}

}  // namespace trainbench::inline engine
