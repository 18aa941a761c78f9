#include "runners/engine/run/recorder.hpp"

#include <unistd.h>

#include <algorithm>

#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/gate/outcome.hpp"
#include "runners/engine/schedule/summary.hpp"
#include "runners/engine/targets/target.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

constexpr std::chrono::seconds checkpoint_interval(5);
// Saving takes longer as a record grows, so saves are spaced out to bound their share of a run.
constexpr int rest_between_saves = 20;
constexpr std::chrono::milliseconds unnoticed_save(20);

Settings identity(const Record& record) {
  const auto& run = *record.run;
  std::set<Settings> code;
  for (const auto& [name, origin] : record.origins) code.insert(origin.files);
  return {{"cases", run.selection},
          {"shard", fmt::format("{}/{}", run.shard, run.shards)},
          {"machine", record.environment.machine},
          {"code", digest(fmt::format("{}", code))},
          {"threshold", format_percentage(run.threshold)}};
}

Settings inputs_of(const Record& record) {
  Settings inputs;
  for (const auto& [name, origin] : record.origins) {
    for (const auto& [input, hash] : origin.inputs) inputs[input] = std::max(inputs[input], hash);
  }
  return inputs;
}

// The finished cases' verdicts must hold for the code as it is now.
void check_same_code(const Record& earlier, const Origin& now, const std::string& name) {
  const auto& then = earlier.origins.begin()->second;
  auto changed = changed_on_disk(earlier.run->sources);
  if (!then.dirty && then.commit != now.commit) changed.emplace_back("the commit");
  if (changed.empty()) return;
  throw InputError("{} has changed since {} was interrupted; start again without --resume",
                   changed.front(), name);
}

}  // namespace

Recorder::Recorder(fs::path path, Record frame, std::vector<Part>& parts, Plan& plan)
    : path_(std::move(path)), frame_(std::move(frame)), plan_(plan) {
  for (auto& part : parts) {
    const auto& origin = part.head.origin;
    const auto name = digest(fmt::format("{} {} {} {}{}", origin.date, origin.command,
                                         origin.commit, origin.files, origin.job));
    frame_.origins[origins_[&part.head] = name] = origin;
  }
  for (auto& case_run : plan_.case_runs) case_run.result.origin = origins_.at(case_run.head);
}

void Recorder::restore(const Record& earlier, const std::string& name) {
  if (!earlier.run || earlier.origins.empty()) {
    throw InputError("{} was not written by `bench run`, so it cannot be resumed", name);
  }
  if (const auto differ = differences(identity(earlier), identity(frame_)); !differ.empty()) {
    throw InputError("{} is the record of another run ({}); start again without --resume", name,
                     fmt::join(differ, "; "));
  }
  check_same_code(earlier, frame_.origins.begin()->second, name);
  // Finished cases may have loaded code that the others never will.
  for (const auto& [side, own_name] : origins_) {
    side->sources.insert(earlier.run->sources.begin(), earlier.run->sources.end());
    for (const auto& [base_name, then] : earlier.origins) {
      if (origins_.size() > 1 && then.command != side->origin.command) continue;
      earlier_modules_[side] = then.modules;
      side->origin.packages.insert(then.packages.begin(), then.packages.end());
    }
  }
  frame_.notes = earlier.notes;
  frame_.date = earlier.date;
  frame_.wall_seconds = earlier.wall_seconds;
  frame_.step_seconds = earlier.step_seconds;
  for (auto& case_run : plan_.case_runs) {
    const auto done = std::ranges::find(earlier.cases, case_run.result.id, &CaseResult::id);
    if (done == earlier.cases.end()) continue;
    case_run.result = *done;
    case_run.result.origin = origins_.at(case_run.head);
    case_run.finished = true;
    verdicts_[done->id];
  }
  for (const auto& verdict : earlier.verdicts) {
    if (verdicts_.contains(verdict.id)) verdicts_[verdict.id].push_back(verdict);
  }
}

void Recorder::restore_launches(const Record& earlier) {
  if (earlier.run->against != frame_.run->against) {
    throw InputError(
        "the interrupted run was compared with '{}' and this one with '{}'; start "
        "again without --resume",
        earlier.run->against, frame_.run->against);
  }
  if (!earlier.run->reference.empty() && earlier.run->reference != frame_.run->reference) {
    throw InputError(
        "the interrupted run was gated on other baselines than this one finds; go on from the same "
        "folder, or start again without --resume");
  }
  // Fixing a setting that made a case hang is a reason to resume, so an edit is not an error.
  auto& run = frame_.run.value();
  run.gaps.insert(run.gaps.end(), earlier.run->gaps.begin(), earlier.run->gaps.end());
  for (const auto& input : conflicts(inputs_of(earlier), inputs_of(frame_))) {
    const auto doubt = input + " was edited after some cases had been measured";
    note({doubt + "."});
    if (run.strict || run.require != Evidence::none) run.gaps.push_back(doubt);
  }
  // A resumed run is of one job, and does not look for the project's other jobs again.
  for (const auto& verdict : earlier.verdicts) {
    if (!verdicts_.contains(verdict.id) &&
        std::ranges::count(frame_.verdicts, verdict.id, &Verdict::id) == 0)
      frame_.verdicts.push_back(verdict);
  }
  std::ranges::sort(run.gaps);
  run.gaps.erase(std::ranges::unique(run.gaps).begin(), run.gaps.end());
  // Launches of a group pair up by their index, so a group keeps them only if all its cases can.
  std::set<std::size_t> restarted;
  std::map<CaseRun*, const CaseResult*> begun;
  for (auto& case_run : plan_.case_runs) {
    const auto found = std::ranges::find(earlier.pending, case_run.result.id, &CaseResult::id);
    if (found == earlier.pending.end() || found->launches.empty()) continue;
    begun[&case_run] = &*found;
    const auto base_launches = found->base ? found->base->launches.size() : 0;
    // The record lacks the base's training trace, so a script's launch is repeated.
    if (case_run.repeats_steps() ||
        base_launches != (case_run.base == nullptr ? 0 : found->launches.size())) {
      restarted.insert(case_run.group);
    }
  }
  for (const auto& [case_run, result] : begun) {
    if (restarted.contains(case_run->group)) continue;
    auto base = std::move(case_run->result.base);
    if (base) {
      base->launches = result->base.value().launches;
      base->turn_seconds = result->base.value().turn_seconds;
      base->series = result->base.value().series;
    }
    case_run->result = *result;
    case_run->result.base = std::move(base);
    case_run->result.origin = origins_.at(case_run->head);
    case_run->result.omitted.clear();
    case_run->turns_per_launch = std::ssize(
        (result->turn_seconds.empty() ? result->launches : result->turn_seconds).front());
  }
}

void Recorder::note(const std::vector<std::string>& notes) {
  for (const auto& note : notes) {
    if (std::ranges::count(frame_.notes, note) == 0) frame_.notes.push_back(note);
  }
}

void Recorder::finished(const CaseRun& case_run, std::vector<Verdict> verdicts) {
  verdicts_[case_run.result.id] = std::move(verdicts);
  has_unsaved_case_ = true;
}

void Recorder::save_progress() {
  const auto since = Clock::now() - saved_;
  if (since > rest_between_saves * saving_ && (has_unsaved_case_ || since > checkpoint_interval))
    save();
}

Record Recorder::assemble() const {
  auto record = frame_;
  record.wall_seconds += Seconds(Clock::now() - started_).count();
  record.verdicts.clear();
  std::map<std::string, const CaseResult*> finished;
  for (const auto& case_run : plan_.case_runs) {
    (case_run.finished ? record.cases : record.pending).push_back(case_run.result);
    if (!case_run.finished) continue;
    finished[case_run.result.id] = &case_run.result;
    const auto& verdicts = verdicts_.at(case_run.result.id);
    std::ranges::copy(verdicts, std::back_inserter(record.verdicts));
    // Calling a regressed case compute-bound would seem to excuse the regression.
    const bool regressed =
        std::ranges::count(verdicts, Decision::regressed, &Verdict::decision) > 0;
    for (auto& finding : find_causes(case_run.result)) {
      if (!regressed || finding.kind != FindingKind::compute_bound)
        record.findings.push_back(std::move(finding));
    }
  }
  std::ranges::copy(frame_.verdicts, std::back_inserter(record.verdicts));
  for (auto contrast : plan_.contrasts) {
    if (!finished.contains(contrast.subject) || !finished.contains(contrast.reference)) continue;
    estimate_contrast(contrast, *finished[contrast.subject], *finished[contrast.reference],
                      record.environment);
    if (contrast.ratio) record.contrasts.push_back(contrast);
  }
  record.complete = record.pending.empty();
  if (!record.complete || record.run->shards > 1) {
    for (const auto& [side, name] : origins_)
      record.run->sources.insert(side->sources.begin(), side->sources.end());
  }
  record.outcome = conclude(record);
  return record;
}

Record Recorder::save() {
  for (const auto& [side, name] : origins_) {
    update_fingerprint(*side);
    auto& origin = frame_.origins[name] = side->origin;
    origin.modules.insert(earlier_modules_[side].begin(), earlier_modules_[side].end());
  }
  const auto began = Clock::now();
  auto record = assemble();
  try {
    write_record(path_, record);
  } catch (const InputError& failure) {
    // The disk has filled up since the run began. Another one may still have room.
    const auto rescue = fs::temp_directory_path() / fmt::format("trainbench-{}.json", getpid());
    auto kept = rescue;
    try {
      write_record(rescue, record);
    } catch (const InputError&) {
      if (!fs::exists(path_)) throw failure;
      kept = path_;
    }
    throw InputError("{}. The run so far is in {}; make room, then go on with --resume {} --out {}",
                     failure.what(), kept.string(), shell_word(kept.string()),
                     shell_word(path_.string()));
  }
  saved_ = Clock::now();
  saving_ = std::max<Clock::duration>(saved_ - began - unnoticed_save, {});
  has_unsaved_case_ = false;
  return record;
}

}  // namespace trainbench::inline engine
