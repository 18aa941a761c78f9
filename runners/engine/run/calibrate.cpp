#include "runners/engine/run/calibrate.hpp"

#include "runners/engine/run/open.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

struct CalibrationLaunches {
  std::vector<CaseResult> cases;
  double seconds_a_launch = 0;
};

CalibrationLaunches measure_series(std::vector<CaseRun*> case_runs, int most, Seconds budget,
                                   const ProgressSink& sink) {
  const auto& suite = case_runs.front()->suite->name;
  Experiment experiment(sink);
  const auto start = Clock::now();
  int launches = 0;
  while (!case_runs.empty() && launches < most &&
         (launches < least_calibration_launches || Clock::now() - start < budget)) {
    const auto stage = fmt::format("{}: launch {} of at most {}", suite, ++launches, most);
    experiment.time(case_runs, stage);
    std::erase_if(case_runs, [&](const CaseRun* case_run) {
      if (case_run->result.status == Status::ok && case_run->base != nullptr) return false;
      sink.say(fmt::format("{} is left out: {}{}", case_run->result.id, case_run->result.message,
                           fmt::join(case_run->result.warnings, "; ")));
      return true;
    });
  }
  CalibrationLaunches series{.seconds_a_launch = Seconds(Clock::now() - start).count() / launches};
  for (const auto* case_run : case_runs) series.cases.push_back(case_run->result);
  return series;
}

}  // namespace

Calibrated calibrate_machine(CalibrationRequest request, const ProgressSink& sink) {
  auto parts = open_parts(request.target_set, request.selection, sink);
  auto plan = plan_for(parts);
  std::map<const Side*, Side> copies;  // Each copy runs the same code in processes of its own.
  for (auto& part : parts) copies.emplace(&part.head, part.head);
  const auto& environment = parts.front().head.origin.environment;
  check_writable(request.baselines / environment.machine / "calibration.json");
  std::ignore = drift_for(request.baselines, environment, "");  // A corrupt file fails now.

  Calibrated calibrated{.environment = environment};
  for (const auto& suite : plan.suites) {
    std::vector<CaseRun*> case_runs;
    for (auto& case_run : plan.case_runs) {
      if (case_run.suite->name != suite.name || !case_run.result.time_gated) continue;
      case_run.steps = request.steps;
      case_run.pair_with(copies.at(case_run.head), case_run.result);
      case_runs.push_back(&case_run);
    }
    if (case_runs.empty()) continue;
    const auto share = request.budget / static_cast<double>(plan.suites.size());
    const auto series = measure_series(case_runs, request.launches, share, sink);
    auto& entry = calibrated.suites.emplace_back(CalibratedSuite{.name = suite.name});
    if (series.cases.empty()) {
      calibrated.exit = Exit::could_not_judge;
      continue;
    }
    const Rule rule{.threshold = request.threshold,
                    .noise = usual_noise(device_type(environment), true)};
    const auto& found = entry.found.emplace(calibrate(series.cases, rule, series.seconds_a_launch));
    entry.stored_drift =
        store_calibration(request.baselines, environment.machine, suite.name, found,
                          request.forget && !request.renewed.contains(suite.name));
  }
  return calibrated;
}

}  // namespace trainbench::inline engine
