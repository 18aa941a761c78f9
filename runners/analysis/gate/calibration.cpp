#include "runners/analysis/gate/calibration.hpp"

#include <numbers>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/analysis/stats/launches.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/json.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace fs = std::filesystem;

void fields(auto& field, Calibration& c) {
  field("date", c.date);
  field("launches", c.launches);
  field("drift", c.drift, Presence::required);
  field("launch_deviation", c.launch_deviation);
  field("runs", c.runs, Presence::always);
  field("false_alarms", c.false_alarms, Presence::always);
  field("seconds_to_pass", c.seconds_to_pass);
  field("smallest_caught", c.smallest_caught);
  field("seconds_to_catch", c.seconds_to_catch);
}

namespace {

using Calibrations = std::map<std::string, Calibration>;  // The key is the suite.

constexpr double default_cpu_drift = 0.30;
constexpr double assumed_gpu_drift = 0.05;
constexpr double least_drift = 0.05;
constexpr std::size_t launches_a_run = 6;

// Returns the widest gap between two stored-evidence runs of one case, or the 99% bound of such
// gaps if that is larger.
double drift_of(const CaseResult& result) {
  const auto logs = log_medians(result.launches);
  std::vector<double> runs;
  for (auto first = logs.begin(); std::cmp_greater_equal(logs.end() - first, launches_a_run);
       first += launches_a_run) {
    runs.push_back(trimmed_mean({first, first + launches_a_run}, 0).centre);
  }
  if (runs.size() < 2) return default_cpu_drift;
  const auto [low, high] = std::ranges::minmax(runs);
  return std::expm1(std::max(high - low, 2.58 * std::numbers::sqrt2 * standard_deviation(runs)));
}

struct Trials {
  std::int64_t runs = 0;
  std::int64_t failed_runs = 0;
  double regressed_cases = 0;
  double case_launches = 0;
};

// Plays the paired rule along the series. A run that the end of the series cuts short is dropped,
// unless it is the only one: then, like a run out of budget, it is judged where it stands.
Trials play(const std::vector<Pairs>& series, const Rule& rule, double slowdown) {
  Trials trials;
  const auto length = series.front().size();
  for (std::size_t start = 0; start < length;) {
    Trials run{.runs = 1};
    std::size_t longest = 0;
    for (const auto& pairs : series) {
      const auto seen = taken_from(pairs.slowed_by(1 + slowdown), start, rule);
      if (undecided(seen, rule) && start > 0) return trials;
      run.regressed_cases += judge_paired(seen, rule).decision == Decision::regressed ? 1 : 0;
      run.case_launches += static_cast<double>(seen.size());
      longest = std::max(longest, seen.size());
    }
    trials = {.runs = trials.runs + 1,
              .failed_runs = trials.failed_runs + (run.regressed_cases > 0 ? 1 : 0),
              .regressed_cases = trials.regressed_cases + run.regressed_cases,
              .case_launches = trials.case_launches + run.case_launches};
    start += longest;
  }
  return trials;
}

Calibrations read_calibrations(const fs::path& path) {
  if (!fs::exists(path)) return {};
  const auto text = read_file(path);
  try {
    auto all = json_as<Calibrations>(parse_json(text));
    for (const auto& [suite, calibration] : all) {
      if (calibration.drift < 0) throw InputError("the drift of {} is below 0", suite);
    }
    return all;
  } catch (const InputError& error) {
    throw InputError("{} is not a readable calibration: {}. Delete it and run `bench calibrate`",
                     path.string(), error.what());
  }
}

fs::path path_for(const fs::path& baselines, const std::string& machine) {
  return baselines / machine / "calibration.json";
}

}  // namespace

Calibration calibrate(const std::vector<CaseResult>& cases, Rule rule, double seconds_a_launch) {
  Calibration found{.date = utc_now(), .drift = least_drift};
  std::vector<Pairs> series;
  for (const auto& result : cases) {
    series.push_back(pairs_of(result, result.base.value()));
    found.drift = std::max(found.drift, drift_of(result));
    found.launch_deviation =
        std::max(found.launch_deviation.value_or(0), launch_deviation(series.back(), rule.noise));
  }
  const auto length = std::ranges::min(series, {}, &Pairs::size).size();
  for (auto& pairs : series) pairs = pairs.part(0, length);
  found.launches = static_cast<std::int64_t>(length);

  rule.cases = cases.size();
  rule.noise = rule.noise.calibrated(found.launch_deviation.value_or(0));
  const auto judged = [&](const Trials& t) { return static_cast<double>(t.runs * cases.size()); };
  const auto seconds = [&](const Trials& t) {
    return t.case_launches / judged(t) * seconds_a_launch;
  };
  const auto identical = play(series, rule, 0);
  found.runs = identical.runs;
  found.false_alarms = identical.failed_runs;
  found.seconds_to_pass = seconds(identical);
  for (const double extra : {0.01, 0.025, 0.05, 0.10, 0.15, 0.25, 0.45, 0.95, 1.95}) {
    const auto planted = play(series, rule, rule.threshold + extra);
    if (planted.regressed_cases < 0.9 * judged(planted)) continue;
    found.smallest_caught = rule.threshold + extra;
    found.seconds_to_catch = seconds(planted);
    break;
  }
  return found;
}

double store_calibration(const fs::path& baselines, const std::string& machine,
                         const std::string& suite, Calibration calibration, bool forget) {
  const auto lock = lock_folder(baselines);
  const auto path = path_for(baselines, machine);
  auto all = read_calibrations(path);
  if (!forget) calibration.drift = std::max(calibration.drift, all[suite].drift);
  all[suite] = calibration;
  write_atomically(path, indented(as_json(all)));
  return calibration.drift;
}

double drift_for(const fs::path& baselines, const Environment& environment,
                 const std::string& suite) {
  const auto all = read_calibrations(path_for(baselines, environment.machine));
  if (all.contains(suite)) return all.at(suite).drift;
  if (all.empty()) return device_type(environment) == "cpu" ? default_cpu_drift : assumed_gpu_drift;
  double largest = 0;
  for (const auto& [name, calibration] : all) largest = std::max(largest, calibration.drift);
  return largest;
}

std::optional<double> launch_deviation_for(const fs::path& baselines,
                                           const Environment& environment,
                                           const std::string& suite) {
  return read_calibrations(path_for(baselines, environment.machine))[suite].launch_deviation;
}

}  // namespace trainbench::inline analysis
