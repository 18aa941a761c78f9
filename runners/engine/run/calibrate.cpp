#include "runners/engine/run/calibrate.hpp"

#include "runners/engine/run/open.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

struct Series {
  std::vector<CaseResult> cases;
  double seconds_a_launch = 0;
};

Series measure_series(std::vector<CaseRun*> jobs, int most, Seconds budget,
                      const ProgressSink& sink) {
  const auto& suite = jobs.front()->suite->name;
  Experiment experiment(sink);
  const auto start = Clock::now();
  int launches = 0;
  while (!jobs.empty() && launches < most &&
         (launches < least_calibration_launches || Clock::now() - start < budget)) {
    const auto stage = fmt::format("{}: launch {} of at most {}", suite, ++launches, most);
    experiment.time(jobs, stage);
    std::erase_if(jobs, [&](const CaseRun* job) {
      if (job->result.status == Status::ok && job->old != nullptr) return false;
      sink.say(fmt::format("{} is left out: {}{}", job->result.id, job->result.message,
                           fmt::join(job->result.warnings, "; ")));
      return true;
    });
  }
  Series series{.seconds_a_launch = Seconds(Clock::now() - start).count() / launches};
  for (const auto* job : jobs) series.cases.push_back(job->result);
  return series;
}

}  // namespace

Calibrated calibrate_machine(CalibrationRequest request, const ProgressSink& sink) {
  auto parts = open_parts(request.target, request.selection, sink);
  auto plan = plan_for(parts);
  std::map<const Side*, Side> copies;  // Each copy runs the same code in processes of its own.
  for (auto& part : parts) copies.emplace(&part.today, part.today);
  const auto& environment = parts.front().today.origin.environment;
  check_writable(request.baselines / environment.machine / "calibration.json");
  std::ignore = drift_for(request.baselines, environment, "");  // A corrupt file fails now.

  Calibrated calibrated{.environment = environment};
  for (const auto& suite : plan.suites) {
    std::vector<CaseRun*> jobs;
    for (auto& job : plan.jobs) {
      if (job.suite->name != suite.name || !job.result.time_gated) continue;
      job.steps = request.steps;
      job.pair_with(copies.at(job.today), job.result);
      jobs.push_back(&job);
    }
    if (jobs.empty()) continue;
    const auto share = request.budget / static_cast<double>(plan.suites.size());
    const auto series = measure_series(jobs, request.launches, share, sink);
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
