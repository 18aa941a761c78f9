#include "runners/engine/run/replays.hpp"

#include <ranges>

#include "runners/analysis/gate/judge_counts.hpp"
#include "runners/engine/run/references.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t shown = 4;
  auto text = fmt::format("{}", fmt::join(names | std::views::take(shown), ", "));
  return names.size() <= shown ? text : fmt::format("{} and {} more", text, names.size() - shown);
}

void check_same_runtime(const Environment& then, const Environment& now) {
  if (now.libtorch != then.libtorch) {
    throw InputError("its commit now builds with LibTorch {}, not {}", now.libtorch, then.libtorch);
  }
  const auto before = then.details.find("python");
  const auto after = now.details.find("python");
  if (before != then.details.end() && after != now.details.end() &&
      before->second != after->second) {
    throw InputError("its commit now runs on Python {}, not {}", after->second, before->second);
  }
}

}  // namespace

Replays::Replays(const Target& target, const Side& head, const ProgressSink& sink)
    : target_(target), head_(head), sink_(sink) {}

void Replays::pair(CaseRun& case_run, const Reference& reference) {
  const auto& before = reference.result;
  const auto& origin = reference.origin;
  if (case_run.finished || !case_run.result.time_gated || before.status != Status::ok ||
      !incomparability(case_run.result, before).empty() ||
      origin.environment.machine != head_.origin.environment.machine) {
    return;
  }
  if (before.checksum != checksum_of(before.launches)) {
    ++edited_;
    return;
  }
  auto& code = codes_[fmt::format("{} {} {} {} {} {} {}", origin.worker_cache_key, origin.commit,
                                  origin.command, origin.files, origin.modules, origin.packages,
                                  origin.inputs)];
  if (code.origin == nullptr) code.origin = &origin;
  choose_side(case_run, pairings_.emplace(&case_run, Pairing{&reference, &code}).first->second);
}

Side Replays::open(const Origin& origin, Source source) const {
  if (source == kept) return target_.open_kept(origin, head_);
  if (origin.commit.empty()) throw InputError("it names no commit");
  if (origin.dirty) throw InputError("it was measured with uncommitted changes");
  sink_.show(fmt::format("building the baseline's commit {:.12}", origin.commit), "");
  auto side = target_.open_commit(origin.commit, head_.program.setup, head_.program.timeout);
  // A project's job runs the command that its commit gave it, whatever the head's is.
  if (!same_arguments(origin, head_) && !same_arguments(origin, side))
    throw InputError("its commit ran with other arguments ({})", origin.command);
  check_same_runtime(origin.environment, side.origin.environment);
  return side;
}

// Opens the side if need be, and audits whatever its launches have loaded since the last time.
bool Replays::is_sound(Code& code, Source source) {
  auto& attempt = code.attempts.at(source);
  if (!attempt.refusal.empty()) return false;
  if (!attempt.side) {
    try {
      attempt.side = open(*code.origin, source);
    } catch (const InputError& error) {
      attempt.refusal = error.what();
      return false;
    }
  }
  const auto& side = *attempt.side;
  if (std::exchange(attempt.files_audited, side.loaded.size() + 1) == side.loaded.size() + 1)
    return true;
  const auto changed = changes_since(*code.origin, footprint_of(side), side.tree.checkout);
  if (const auto file = target_.borrowed_from_head(side)) {
    attempt.refusal = "its commit loads " + *file;
  } else if (!changed.empty() && source == commit) {
    attempt.refusal = "its commit would load the new " + listed(changed);
  } else if (!changed.empty()) {
    attempt.refusal = fmt::format("{} {} changed since its kept worker was measured",
                                  listed(changed), changed.size() == 1 ? "has" : "have");
  }
  return attempt.refusal.empty();
}

void Replays::choose_side(CaseRun& case_run, Pairing& pairing) {
  for (const auto source : {kept, commit}) {
    if (source < pairing.source || !is_sound(*pairing.code, source)) continue;
    pairing.source = source;
    case_run.pair_with(pairing.code->attempts.at(source).side.value(), pairing.reference->result);
    return;
  }
  case_run.unpair();
  pairing.code->given_up = true;
  pairings_.erase(&case_run);
}

// Checks that the replay is the code that the baseline measured, trying the kept worker first and
// then the commit. The files that it has loaded must match the baseline's fingerprint, and its work
// counts must match the stored ones. When counts are missing or in doubt, this returns an
// Inspection, and the schedule calls again once it has them. A mismatch sets the source's refusal,
// so the next pass of the loop moves on to the next source or unpairs the case.
std::optional<Inspection> Replays::examine(CaseRun& case_run) {
  if (case_run.result.status != Status::ok && pairings_.erase(&case_run) > 0) case_run.unpair();
  while (pairings_.contains(&case_run)) {
    auto& pairing = pairings_.at(&case_run);
    const auto& stored = pairing.reference->result;
    if (!is_sound(*pairing.code, pairing.source)) {
      choose_side(case_run, pairing);
    } else if (case_run.base == nullptr) {
      // A kept program may fail for lack of the files that stood beside it. Its commit has them.
      if (pairing.source == commit || !is_sound(*pairing.code, commit)) break;
      pairing.source = commit;
      choose_side(case_run, pairing);
    } else if (!case_run.base_inspected && stored.work) {
      return Inspection{};
    } else {
      const auto repetition = repetition_of(case_run.result.base.value(), stored);
      if (repetition.needs_recount) return Inspection{};
      if (repetition.difference.empty()) break;
      pairing.code->attempts.at(pairing.source).refusal =
          fmt::format("something that its {} uses has changed (for {}, {})",
                      pairing.source == kept ? "kept worker" : "commit", case_run.result.id,
                      repetition.difference);
    }
  }
  return std::nullopt;
}

std::vector<std::string> Replays::notes() const {
  std::vector<std::string> notes;
  for (const auto& [key, code] : codes_) {
    if (!code.given_up) continue;
    const auto& [first, second] = code.attempts;
    notes.push_back(abbreviate_home(fmt::format(
        "The baseline of {:.10} cannot be replayed, so its stored times are used: {}, and {}.",
        code.origin->date, first.refusal.empty() ? "its kept worker failed" : first.refusal,
        second.refusal)));
  }
  if (edited_ > 0) {
    notes.push_back(
        fmt::format("The baseline's times for {} are not the ones that its worker measured, so "
                    "they are used as stored and not replayed.",
                    counted(edited_, "case")));
  }
  return notes;
}

}  // namespace trainbench::inline engine
