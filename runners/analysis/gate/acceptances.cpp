#include "runners/analysis/gate/acceptances.hpp"

#include <algorithm>
#include <cmath>

#include "runners/analysis/gate/rule.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/json.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace fs = std::filesystem;

void fields(auto& field, AcceptedChange& a) {
  field("case", a.id, Presence::required);
  field("metric", a.metric, Presence::required);
  field("ceiling", a.ceiling);
  field("most_value", a.most_value);
}

namespace {

// The next run measures the same change again, and must pass in spite of its noise. A confidence
// interval from three launches can be very wide, so no more of it than this goes into a ceiling.
constexpr double most_noise = 0.10;

struct AcceptanceFile {
  std::string reason;
  std::string date;
  std::vector<AcceptedChange> changes;
};

void fields(auto& field, AcceptanceFile& f) {
  field("reason", f.reason, Presence::required);
  field("date", f.date);
  field("accepts", f.changes, Presence::required);
}

// Some metrics get worse by falling.
double times_worse(double ratio) { return std::max(ratio, 1 / ratio); }

double rounded_up(double value) { return std::ceil(value * 100) / 100; }

std::vector<AcceptedChange> read_acceptance(const fs::path& path) {
  try {
    auto [reason, date, changes] = json_as<AcceptanceFile>(parse_json(read_file(path), true));
    if (reason.empty()) throw InputError("it needs a reason");
    for (auto& change : changes) std::tie(change.reason, change.date) = std::tie(reason, date);
    return changes;
  } catch (const InputError& error) {
    throw InputError("{} is not a valid acceptance: {}. Delete it, and run `bench accept` again",
                     path.string(), error.what());
  }
}

std::vector<fs::path> acceptance_files(const fs::path& baselines) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(baselines / acceptances_folder, absent)) {
    if (entry.path().extension() == ".json" && !entry.path().filename().native().starts_with('.'))
      files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

bool has_size(const Verdict& verdict) { return verdict.ratio.value_or(0) > 0; }

bool covers(const AcceptedChange& change, const Verdict& verdict) {
  if (verdict.decision == Decision::missing) return !change.ceiling && !change.most_value;
  if (has_size(verdict)) return times_worse(*verdict.ratio) <= change.ceiling.value_or(0);
  if (verdict.after) return change.most_value && std::abs(*verdict.after) <= *change.most_value;
  return verdict.metric.kind == MetricKind::training;
}

}  // namespace

std::vector<AcceptedChange> changes_to_accept(const Record& record) {
  const double room = 1 + record.run.value_or(RunPlan{.threshold = default_threshold}).threshold;
  std::vector<AcceptedChange> changes;
  for (const auto& verdict : record.verdicts) {
    if (!can_be_accepted(verdict, record)) continue;
    auto& change = changes.emplace_back(verdict.id, verdict.metric.name_in_policy());
    if (verdict.decision == Decision::missing) continue;
    if (has_size(verdict)) {
      const double ratio = *verdict.ratio;
      const double bound = (ratio > 1 ? verdict.high : verdict.low).value_or(ratio);
      change.ceiling =
          rounded_up(room * std::min(times_worse(bound), times_worse(ratio) * (1 + most_noise)));
    } else if (verdict.after) {
      change.most_value = rounded_up(room * std::abs(*verdict.after));
    }
  }
  return changes;
}

fs::path write_acceptance(const fs::path& baselines, const std::vector<AcceptedChange>& changes,
                          const std::string& reason) {
  const auto date = utc_now();
  const auto text = indented(as_json(AcceptanceFile{reason, date, changes}));
  auto path = baselines / acceptances_folder / fmt::format("{:.10}-{:.8}.json", date, digest(text));
  write_atomically(path, text);
  return path;
}

std::vector<AcceptedChange> acceptances_since(
    const fs::path& base, const fs::path& baselines,
    const std::function<bool(const fs::path&)>& may_count) {
  std::vector<AcceptedChange> fresh;
  for (const auto& file : acceptance_files(baselines)) {
    // Editing the reason of a merged acceptance, or reformatting it, does not bring it back.
    if (!fs::exists(base / acceptances_folder / file.filename()) && may_count(file))
      std::ranges::move(read_acceptance(file), std::back_inserter(fresh));
  }
  if (fresh.empty()) return fresh;
  // Nor does renaming its file, or moving the folder.
  for (const auto& file : acceptance_files(base)) {
    try {
      for (const auto& merged : read_acceptance(file)) std::erase(fresh, merged);
    } catch (const InputError&) {
      continue;  // A damaged file in the base accepted nothing, and this change cannot help it.
    }
  }
  return fresh;
}

void apply(const std::vector<AcceptedChange>& acceptances, Verdict& verdict) {
  if (!verdict.muted.empty() || !blocks_a_pass(verdict)) return;
  std::string exceeded;
  for (const auto& change : acceptances) {
    if (change.id != verdict.id || change.metric != verdict.metric.name_in_policy()) continue;
    const auto limit = change.ceiling ? format_ratio(*change.ceiling) : "";
    if (covers(change, verdict)) {
      verdict.accepted = true;
      verdict.muted = change.reason + (limit.empty() ? "" : fmt::format(" (up to {})", limit));
      return;
    }
    if (!limit.empty()) exceeded = fmt::format("it is beyond the {} that was accepted", limit);
  }
  if (!exceeded.empty()) verdict.note += (verdict.note.empty() ? "" : "; ") + exceeded;
}

}  // namespace trainbench::inline analysis
