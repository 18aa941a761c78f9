#include "runners/engine/run/calibrate.hpp"

#include "runners/cli/options.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/registry.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"

namespace trainbench::inline cli {

struct CalibrateOptions {
  RunOptions run;
  std::string budget = "10m";
  int launches = 96;
  bool forget = false;
};

namespace {

void print(const std::string& suite, const Calibration& found, double stored) {
  print_line(fmt::format("\n{}: {} launches of identical code", suite, found.launches),
             Tone::heading);
  Table table({{"question"}, {"answer"}});
  table.add({"drift between runs", format_percentage(found.drift)});
  table.add(
      {"drift that the gate will allow",
       format_percentage(stored) +
           (stored > found.drift ? " (seen in an earlier calibration; --forget drops it)" : "")});
  table.add({"variation between launches", format_percentage(found.launch_deviation.value_or(0))});
  table.add({"false alarms",
             fmt::format("{} in {}", found.false_alarms, counted(found.runs, "paired run"))});
  table.add({"time to pass identical code", format_seconds(found.seconds_to_pass.value_or(0))});
  table.add({"smallest slowdown caught 9 times in 10",
             found.smallest_caught
                 ? fmt::format("{}, in {}", format_percentage(*found.smallest_caught),
                               format_seconds(*found.seconds_to_catch))
                 : "none up to 3x: this machine is too noisy to gate on"});
  table.print();
}

CalibrationRequest parse_calibration(const RunOptions& job, const CalibrateOptions& options) {
  CalibrationRequest request{.selection = parse_selection(job.select, job.worker),
                             .steps = job.worker.steps,
                             .baselines = job.gate.baselines,
                             .threshold = parse_percentage(job.gate.threshold, "--threshold"),
                             .budget = parse_duration(options.budget, "--budget"),
                             .launches = options.launches,
                             .forget = options.forget};
  request.target_set = parse_target(job.worker, parse_scripts(job.worker, job.select.axes));
  return request;
}

}  // namespace

int calibrate_command(const CalibrateOptions& options) {
  const auto jobs = with_project_jobs(options.run);
  std::set<std::string> renewed;
  std::string machine;
  auto exit = Exit::passed;
  for (const auto& job : jobs) {
    auto request = parse_calibration(job, options);
    request.budget /= static_cast<double>(jobs.size());
    request.renewed = renewed;
    Progress progress;
    const auto calibrated = calibrate_machine(std::move(request), sink_for(progress));
    progress.clear();
    print_paragraph(environment_line(calibrated.environment));
    for (const auto& suite : calibrated.suites) {
      const auto name = job.worker.names.size() == 1 ? job.worker.names.front() : suite.name;
      if (suite.found) {
        print(name, *suite.found, suite.stored_drift);
        renewed.insert(suite.name);
      } else {
        print_line(fmt::format("\n{}: no case ran, so nothing is stored", name), Tone::bad);
      }
    }
    machine = calibrated.environment.machine;
    exit = std::max(exit, calibrated.exit);
  }
  print_paragraph(
      fmt::format("\nStored in {}/{}/calibration.json. Drift over days is often larger than over "
                  "minutes: calibrate again at another time of day.",
                  from_start(jobs.front().gate.baselines), machine));
  return static_cast<int>(exit);
}

void register_calibrate(Registry& registry) {
  auto [app, o] = registry.add<CalibrateOptions>(
      "calibrate", "Measure what this machine can resolve, and store its drift", calibrate_command);
  o.run.arguments = registry.arguments;
  add_baselines_option(app, o.run.gate.baselines);
  option(app, "--threshold", "PERCENT", o.run.gate.threshold, "As for `bench run`");
  option(app, "--budget", "DURATION", o.budget, "For all suites or jobs together");
  option(app, "--launches", "N", o.launches, "At most this many (default: 96)")
      ->check(CLI::Range(12, 10'000).description(""));
  app.add_flag("--forget", o.forget, "Allow the stored drift to go down");
  add_select_options(app, o.run.select);
  add_script_options(app, o.run.worker);
  add_command_option(app, o.run.worker);
  add_worker_options(app, o.run.worker);
  add_job_option(app, o.run.jobs);
  exclude_suites_beside_a_script(app);
}

}  // namespace trainbench::inline cli
