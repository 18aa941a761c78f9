#include "runners/analysis/gate/baselines.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <regex>
#include <set>
#include <tuple>

#include "runners/analysis/gate/acceptances.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace fs = std::filesystem;
namespace {

void check_file_name(std::string_view what, const std::string& name) {
  const auto plain = [](unsigned char c) { return c >= ' ' && c != '/'; };
  if (name.empty() || name.starts_with('.') || !std::ranges::all_of(name, plain)) {
    throw InputError("a {} name must not be empty, start with '.' or hold '/'; got '{}'", what,
                     name);
  }
}

bool fit_to_accept(const CaseResult& result) {
  const auto as_declared = [](const CheckResult& c) { return c.passed != c.expected_to_fail; };
  return std::ranges::all_of(result.checks, as_declared) &&
         (result.status == Status::ok || result.status == Status::skipped ||
          result.status_expected);
}

// Merges operators by phase and name, and drops everything that depends on the machine.
Profile counts_of(const Profile& profile) {
  std::map<std::pair<std::string, std::string>, Operator> merged;
  for (const auto& row : profile.operators) {
    auto& sum = merged[{row.phase, row.name}];
    sum = {.phase = row.phase,
           .name = row.name,
           .calls = sum.calls + row.calls,
           .flops = sum.flops + row.flops,
           .host_reads = sum.host_reads + row.host_reads};
  }
  Profile counts{.coverage = profile.coverage};
  for (const auto& [key, row] : merged) counts.operators.push_back(row);
  return counts;
}

Record counts_of(const Record& record) {
  const auto& full = record.environment;
  Record counts{.date = record.date,
                .environment = {.device = device_type(full),
                                .machine = "counts-" + device_type(full),
                                .worker = full.worker,
                                .libtorch = full.libtorch},
                .verdicts = record.verdicts};
  counts.origins["counts"] = {.date = record.date, .environment = counts.environment};
  for (const auto& result : record.cases) {
    auto& kept = counts.cases.emplace_back(Measurement{.status = result.status,
                                                       .status_expected = result.status_expected,
                                                       .key = result.key,
                                                       .conditions = result.conditions,
                                                       .origin = "counts",
                                                       .parameters = result.parameters,
                                                       .work = result.work,
                                                       .counted = result.counted,
                                                       .recounts = result.recounts},
                                           result.id);
    kept.custom = result.custom;
    if (!fit_to_accept(result)) kept.status = Status::error;
    if (result.profile) kept.profile = counts_of(*result.profile);
  }
  return counts;
}

// The scripts of one run may each use other threads, or another device.
const Environment& environment_of(const CaseResult& result, const Record& record) {
  const auto& own = record.origins.at(result.origin).environment;
  const auto is_other = [&](const auto& entry) {
    return entry.second.environment.machine != own.machine;
  };
  return std::ranges::any_of(record.origins, is_other) ? own : record.environment;
}

void put(Record& baseline, CaseResult result, const Origin& origin) {
  baseline.origins[result.origin] = origin;
  const auto found = std::ranges::find(baseline.cases, result.id, &CaseResult::id);
  (found == baseline.cases.end() ? baseline.cases.emplace_back() : *found) = std::move(result);
}

// Drops whatever no case refers to any more, and the file itself with its last case.
void store(Baseline& baseline) {
  auto& record = baseline.record;
  std::set<std::string> ids;
  std::set<std::string> origins;
  for (const auto& result : record.cases) {
    ids.insert(result.id);
    origins.insert(result.origin);
  }
  std::erase_if(record.origins, [&](const auto& entry) { return !origins.contains(entry.first); });
  for (auto& acceptance : std::views::reverse(record.accepted)) {
    std::erase_if(acceptance.cases, [&](const std::string& id) { return ids.erase(id) == 0; });
  }
  std::erase_if(record.accepted, [](const Acceptance& a) { return a.cases.empty(); });
  if (record.cases.empty()) {
    fs::remove(baseline.path);
  } else {
    write_record(baseline.path, record);
  }
}

// A suite's name and a scale's may both hold a dash, so the file's name alone does not tell.
std::string suite_in(const Baseline& baseline) {
  const auto stem = baseline.path.stem().string();
  const auto& cases = baseline.record.cases;
  const auto suite = cases.empty() ? "" : suite_of(cases.front().id);
  return stem.starts_with(suite + '-') ? suite : stem.substr(0, stem.rfind('-'));
}

std::string scale_in(const fs::path& path, const std::string& suite) {
  return path.stem().string().substr(suite.size() + 1);
}

}  // namespace

void check_machine_name(const std::string& name) {
  check_file_name("machine", name);
  if (name == acceptances_folder)
    throw InputError("a machine cannot be named '{}', which is the folder of acceptances", name);
}

fs::path nearest_baselines() {
  const auto holds_ours = [](const fs::path& folder) {
    static const std::regex name(R"(policy\.json|.+/calibration\.json|.+/.+-.+\.json)");
    std::error_code absent;
    for (fs::recursive_directory_iterator file(folder, absent), end; file != end;
         file.increment(absent)) {
      if (file.depth() > 0) file.disable_recursion_pending();
      if (std::regex_match(file->path().lexically_relative(folder).string(), name)) return true;
    }
    return false;
  };
  const auto is_shared = [](const fs::path& folder) {  // Projects or users may share it.
    return folder == folder.root_path() || folder == variable("HOME") ||
           (fs::status(folder).permissions() & fs::perms::sticky_bit) != fs::perms::none;
  };
  fs::path way = "baselines";
  std::error_code unreadable;
  for (auto folder = fs::current_path(); !is_shared(folder); folder = folder.parent_path()) {
    if (holds_ours(way)) return way;
    if (fs::exists(folder / ".git", unreadable)) break;
    way = ".." / way;
  }
  return "baselines";
}

BaselineStore::BaselineStore(fs::path folder) : folder_(std::move(folder)) {
  if (fs::exists(folder_) && !fs::is_directory(folder_)) {
    throw InputError("--baselines takes a folder and {} is a file; did you mean --baseline?",
                     folder_.string());
  }
}

std::vector<Baseline> BaselineStore::list(const std::string& machine, const std::string& suite,
                                          const std::string& scale) const {
  if (!fs::exists(folder_)) return {};
  std::set<fs::path> paths;
  for (const auto& folder : fs::directory_iterator(folder_)) {
    if (!folder.is_directory() || folder.path().filename() == acceptances_folder ||
        (!machine.empty() && folder.path().filename() != machine))
      continue;
    for (const auto& file : fs::directory_iterator(folder)) {
      const auto stem = file.path().stem().string();
      if (file.path().extension() != ".json" || stem.find('-') == std::string::npos ||
          stem.starts_with('.'))
        continue;
      if ((suite.empty() || stem.starts_with(suite + '-')) &&
          (scale.empty() || stem.ends_with('-' + scale)))
        paths.insert(file.path());
    }
  }
  std::vector<Baseline> baselines;
  for (const auto& path : paths) {
    Baseline baseline{path, read_record(path)};
    const auto own = suite_in(baseline);
    if ((suite.empty() || own == suite) && (scale.empty() || scale_in(path, own) == scale))
      baselines.push_back(std::move(baseline));
  }
  return baselines;
}

Baseline BaselineStore::open(const Environment& environment, const std::string& suite,
                             const std::string& scale) const {
  check_machine_name(environment.machine);
  check_file_name("suite", suite);
  check_file_name("scale", scale);
  const auto path = folder_ / environment.machine / fmt::format("{}-{}.json", suite, scale);
  return {path, fs::exists(path) ? read_record(path) : Record{.environment = environment}};
}

std::vector<std::string> BaselineStore::ids() const {
  std::vector<std::string> ids;
  try {
    for (const auto& baseline : list()) {
      for (const auto& result : baseline.record.cases) ids.push_back(result.id);
    }
  } catch (const InputError&) {
    return ids;  // A damaged baseline stops only the runs that are gated on it.
  }
  return ids;
}

std::optional<Baseline> BaselineStore::find(const Environment& environment,
                                            const std::string& suite,
                                            const std::string& scale) const {
  if (auto own = open(environment, suite, scale); !own.record.cases.empty()) return own;
  auto others = list({}, suite, scale);
  std::erase_if(others, [&](const Baseline& other) {
    const auto& theirs = other.record.environment;
    return device_type(theirs) != device_type(environment) || theirs.worker != environment.worker;
  });
  if (others.empty()) return std::nullopt;
  return *std::ranges::max_element(others, {}, [&](const Baseline& other) {
    return std::tuple(other.record.environment.libtorch == environment.libtorch, other.record.date);
  });
}

Saved BaselineStore::save(const Record& measured, const SaveOptions& options) const {
  const auto record = options.counts_only ? counts_of(measured) : measured;
  const auto lock = lock_folder(folder_);
  Saved saved;
  std::map<std::string, Baseline> changed;  // The key is the machine and the suite.
  for (auto result : record.cases) {
    if (!options.wanted(result.id)) continue;
    if (!fit_to_accept(result)) {
      saved.refused.push_back(result.id);
      continue;
    }
    const auto suite = suite_of(result.id);
    const auto& environment = environment_of(result, record);
    const auto file = environment.machine + '/' + suite;
    if (!changed.contains(file)) {
      auto& baseline = (changed[file] = open(environment, suite, result.key.scale)).record;
      baseline.date = record.date;
      baseline.environment = environment;
      baseline.suites = record.suites;
      std::erase_if(baseline.suites, [&](const SuiteHeading& s) { return s.name != suite; });
      baseline.accepted.push_back({.date = utc_now(), .reason = options.reason});
    }
    result.base.reset();
    result.turn_seconds.clear();
    result.turn_steps.clear();
    result.training_verdict.reset();
    result.advisory_verdicts.clear();
    result.job.lines.clear();
    if (result.profile) result.profile->timeline.reset();
    changed[file].record.accepted.back().cases.push_back(result.id);
    put(changed[file].record, result, record.origins.at(result.origin));
    ++saved.accepted;
  }
  for (const auto& verdict : record.verdicts) {
    const auto baseline = changed.find(record.environment.machine + '/' + suite_of(verdict.id));
    if (verdict.decision != Decision::missing || baseline == changed.end() ||
        !options.wanted(verdict.id) ||
        std::ranges::count(record.cases, verdict.id, &CaseResult::id) > 0) {
      continue;
    }
    const auto vanished = [&](const CaseResult& result) { return result.id == verdict.id; };
    if (std::erase_if(baseline->second.record.cases, vanished) > 0)
      saved.dropped.push_back(verdict.id);
  }
  for (auto& [file, baseline] : changed) {
    store(baseline);
    saved.baselines.push_back(baseline);
  }
  return saved;
}

std::vector<fs::path> BaselineStore::rename(const std::string& from, const std::string& to) const {
  if (!fs::exists(folder_)) return {};
  const auto lock = lock_folder(folder_);
  std::vector<Baseline> changed;  // Nothing is written until every rename is known to be possible.
  for (auto& source : list({}, suite_of(from))) {
    const auto found = std::ranges::find(source.record.cases, from, &CaseResult::id);
    if (found == source.record.cases.end()) continue;
    auto target =
        open(source.record.environment, suite_of(to), scale_in(source.path, suite_of(from)));
    if (std::ranges::count(target.record.cases, to, &CaseResult::id) > 0) {
      throw InputError("{} already has a case {}; remove that one first", target.path.string(), to);
    }
    auto result = *found;
    result.id = to;
    put(target.record, result, source.record.origins.at(result.origin));
    target.record.accepted.push_back(
        {.date = utc_now(), .reason = "renamed from " + from, .cases = {to}});
    const bool same_file = target.path == source.path;
    std::erase_if((same_file ? target : source).record.cases,
                  [&](const CaseResult& base) { return base.id == from; });
    changed.push_back(target);
    if (!same_file) changed.push_back(source);
  }
  std::vector<fs::path> paths;
  for (auto& baseline : changed) {
    store(baseline);
    paths.push_back(baseline.path);
  }
  return paths;
}

std::vector<fs::path> BaselineStore::remove(const std::vector<Baseline>& from,
                                            const CaseFilter& unwanted) const {
  if (from.empty()) return {};
  const auto lock = lock_folder(folder_);
  std::vector<fs::path> paths;
  for (const auto& stale : from) {
    Baseline baseline{stale.path, read_record(stale.path)};  // It is read again under the lock.
    const auto goes = [&](const CaseResult& result) { return unwanted(result.id); };
    if (std::erase_if(baseline.record.cases, goes) == 0) continue;
    store(baseline);
    paths.push_back(baseline.path);
  }
  return paths;
}

}  // namespace trainbench::inline analysis
