// How a Comparison finds what it compares with: baselines, an old commit or a rival program.
#include <algorithm>
#include <ranges>
#include <set>

#include "runners/gate/compare.hpp"
#include "runners/kinds/former_command.hpp"
#include "runners/run/comparison.hpp"
#include "runners/run/references.hpp"
#include "runners/text/error.hpp"
#include "runners/text/shell.hpp"
#include "runners/versions/arrivals.hpp"
#include "runners/versions/checkout.hpp"

namespace trainbench {
namespace fs = std::filesystem;

void Comparison::open(const AgainstBaselines& against, const Narrator& /*narrator*/) {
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
    references_ = stored_references(folder, today_, part_.selection, plan_);
  }
  inherit_references();
  for (Job& job : jobs_) {
    const auto* reference = reference_of(job);
    if (reference == nullptr) continue;
    if (job.steps == 0) job.steps = steps_covered(reference->result);
    job.counted = steps_counted(reference->result);
    if (against.replay) replays_.pair(job, *reference);
  }
}

void Comparison::open(const AgainstRevision& against, const Narrator& narrator) {
  const auto& kind = part_.kind;
  if (!kind.repository())
    throw InputError("--against needs a git repository with a commit, and there is none here");
  const auto commit = merge_base(*kind.repository(), against.revision);
  open(AgainstCommit{commit}, narrator);
  if (commit != today_.origin.commit || today_.origin.dirty) return;
  leave_open(fmt::format(
      "--against {} is the commit that is checked out, and nothing is changed, so both sides are "
      "the same code; give --against HEAD~1 to judge that commit",
      against.revision));
}

void Comparison::open(const AgainstCommit& against, const Narrator& narrator) {
  against_ = fmt::format("commit {:.12}", against.commit);
  narrator.show("preparing " + against_, "");
  try {
    pair_with_live(
        part_.kind.open_commit(against.commit, today_.program.setup, today_.program.timeout));
  } catch (const NewSince& why) {
    leave_open(
        fmt::format("Nothing is compared with {}: {}", std::exchange(against_, {}), why.what()));
    return;
  }
  note_what_both_sides_share();
}

// What has changed since the old commit, and yet is today's on both sides.
void Comparison::note_what_both_sides_share() {
  const auto& repository = part_.kind.repository().value();
  const auto& old = live_.value();
  const auto folder = old.checkout / fs::current_path().lexically_relative(repository.root);
  if (const auto changes = request_.changes_since ? request_.changes_since(folder) : Words{};
      !changes.empty())
    notes_.push_back(fmt::format("The project file has changed: {}.", fmt::join(changes, "; ")));
  const auto named = files_named_by(old.program.command);
  for (const auto& file : arrivals_among(named, repository, old.checkout) | std::views::keys) {
    leave_open(fmt::format(
        "{} is newer than {}, so both sides use today's copy, and what it costs is not gated",
        file.string(), against_));
  }
}

void Comparison::leave_open(const std::string& doubt) {
  notes_.push_back(doubt + ".");
  if (request_.gate.strict || request_.gate.require != Evidence::none) gaps_.push_back(doubt);
}

void Comparison::open(const AgainstRival& against, const Narrator& /*narrator*/) {
  auto old = against.kinds.at(part_.number)->open_rival(today_);
  against_ = old.origin.command;
  pair_with_live(std::move(old));
}

void Comparison::pair_with_live(Side old) {
  auto& side = live_.emplace(std::move(old));
  side.origin.environment.machine = today_.origin.environment.machine;
  notes_.push_back(fmt::format("Compared with {}, in alternation.", against_));
  references_ = live_references(side, part_.selection);
  for (Job& job : jobs_) {
    const auto* reference = reference_of(job);
    if (job.finished || reference == nullptr ||
        !incomparability(job.result, reference->result).empty())
      continue;
    job.pair_with(side, reference->result);
  }
}

void Comparison::inherit_references() {
  References inherited;
  for (const auto& [id, reference] : references_) {
    const auto heir = part_.kind.heir_of(id, reference.origin);
    if (!heir) continue;
    inherited[*heir] = reference;
    inherited[*heir].origin.command = today_.origin.command;  // the same, as it is now written down
  }
  references_.merge(inherited);
}

void Comparison::note_environments() {
  const auto& now = today_.origin.environment;
  std::set<std::vector<std::string>> seen{{}};
  for (const Job& job : jobs_) {
    const auto* reference = reference_of(job);
    if (reference == nullptr || reference->origin.environment.machine != now.machine) continue;
    const auto differ = differences(flatten(reference->origin.environment), flatten(now));
    if (!seen.insert(differ).second) continue;
    notes_.push_back(
        fmt::format("The environment differs (old -> new): {}.", fmt::join(differ, "; ")));
  }
}

}  // namespace trainbench
