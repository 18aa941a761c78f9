#include "runners/engine/bisect/bisect.hpp"

#include "runners/cli/options.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/recorded.hpp"
#include "runners/cli/registry.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {
namespace {

// Options that were typed now override those of the failed run.
RunOptions amended(RunOptions recorded, const RunOptions& typed) {
  const RunOptions usual;
  const auto take = [&](auto WorkerOptions::* option) {
    if (typed.worker.*option != usual.worker.*option)
      recorded.worker.*option = typed.worker.*option;
  };
  for (const auto text : {&WorkerOptions::build, &WorkerOptions::timeout, &WorkerOptions::device})
    take(text);
  for (const auto text : {&WorkerOptions::data, &WorkerOptions::machine}) take(text);
  take(&WorkerOptions::threads);
  take(&WorkerOptions::allowed_writes);
  recorded.out = typed.out;
  if (!typed.jobs.empty()) recorded.jobs = typed.jobs;
  if (typed.budget) recorded.budget = typed.budget;
  if (!typed.select.filter.empty()) recorded.select.filter = typed.select.filter;
  if (typed.gate.threshold != usual.gate.threshold) recorded.gate.threshold = typed.gate.threshold;
  if (typed.gate.baselines != usual_baselines()) recorded.gate.baselines = typed.gate.baselines;
  recorded.arguments.insert(recorded.arguments.end(), typed.arguments.begin(),
                            typed.arguments.end());
  return recorded;
}

// Drops the options for how a run is gated, sharded or saved, which play no part in a search.
RunOptions only_the_job(const RunOptions& run) {
  RunOptions job{.worker = run.worker,
                 .select = run.select,
                 .budget = run.budget,
                 .gate = {.baselines = run.gate.baselines, .threshold = run.gate.threshold}};
  for (auto word = run.arguments.begin(); word != run.arguments.end(); ++word) {
    const bool is_output =
        word->starts_with("--out") || (word != run.arguments.begin() && word[-1] == "--out");
    if (!is_output && *word != "--json" && *word != "--restart") job.arguments.push_back(*word);
  }
  job.arguments.insert(job.arguments.end(), run.jobs.begin(), run.jobs.end());
  return job;
}

// Returns false if nothing in this job regressed.
bool narrow_to_job(BisectRequest& request, const Record& failed, const RunOptions& job) {
  const auto& jobs = failed.run.value().jobs;
  if (jobs.empty()) return true;
  const auto found = jobs.find(job.jobs.at(0));
  if (found == jobs.end()) return false;
  auto& filter = request.run.selection.filter;
  filter = [ids = found->second, wanted = filter](const std::string& id) {
    return std::ranges::count(ids, id) > 0 && wanted(id);
  };
  return std::ranges::any_of(failed.verdicts,
                             [&](const Verdict& v) { return fails_the_run(v) && filter(v.id); });
}

struct Bisections {
  std::vector<BisectRequest> requests;
  std::string out;
};

Bisections parse_bisect(const BisectOptions& options) {
  if (options.record.empty() && !options.good)
    throw InputError(
        "bisect takes --good REV and what to measure, or the RECORD of a run that failed");
  std::optional<Record> failed;
  if (!options.record.empty()) failed = read_record(options.record);
  const auto run =
      failed ? amended(recorded_options(*failed, options.record), options.run) : options.run;
  Bisections all;
  for (const auto& job : with_project_jobs(run)) {
    BisectRequest request{.run = parse_run(only_the_job(job)),
                          .good = options.good.value_or(""),
                          .bad = options.bad.value_or(failed ? "" : "HEAD"),
                          .baseline = job.baseline,
                          .restart = options.restart};
    request.run.project.thresholds = job.project.thresholds;
    if (failed && !narrow_to_job(request, *failed, job)) continue;
    if (failed) aim_at_failure(request, *failed, options.record);
    all.requests.push_back(std::move(request));
    all.out = job.out;
  }
  if (all.requests.empty())
    throw InputError("nothing regressed in {}; give the record of a run that failed",
                     options.record);
  return all;
}

Record bisect_with_progress(const std::vector<BisectRequest>& requests) {
  Progress progress;
  return bisect_each(requests, sink_for(progress));
}

}  // namespace

Record bisect_jobs(const BisectOptions& options) {
  return bisect_with_progress(parse_bisect(options).requests);
}

int bisect_command(const BisectOptions& options) {
  const auto input = options.record.empty() ? "" : std::filesystem::absolute(options.record);
  const auto [requests, out] = parse_bisect(options);
  const auto path = search_record_path(out, "bisect", requests.front().run.target_set, input);
  const auto record = bisect_with_progress(requests);
  if (options.run.json) {
    fmt::print("{}", record_text(record));
  } else {
    print_chapters(record);
    print_line("\nRecord: " + from_start(path));
  }
  write_record(path, record);
  return static_cast<int>(record.bisection.value().culprits.empty() ? Exit::could_not_judge
                                                                    : Exit::passed);
}

void register_bisect(Registry& registry) {
  auto [app, o] =
      registry.add<BisectOptions>("bisect", "Find the commit that made it slower", bisect_command);
  o.run.arguments = registry.arguments;
  auto* record = option(app, "record", "RECORD", o.record,
                        "Of a run that failed; it names the cases and both commits");
  option(app, "--good", "REV", o.good, "A commit that was fast");
  option(app, "--bad", "REV", o.bad, "A later one that is slow (default: HEAD)");
  app.add_flag("--restart", o.restart, "Do not go on with an interrupted search");
  option(app, "--threshold", "PERCENT", o.run.gate.threshold, "The smallest slowdown to look for");
  option(app, "--budget", "DURATION", o.run.budget, "For comparing the two ends");
  add_build_options(app, o.run.worker);
  add_baselines_option(app, o.run.gate.baselines);
  option(app, "--out", "FILE", o.run.out,
         "Where the record goes (default: a new file in results/)");
  app.add_flag("--json", o.run.json, "Print the record and nothing else");
  add_select_options(app, o.run.select);
  add_script_options(app, o.run.worker);
  add_command_option(app, o.run.worker);
  add_worker_options(app, o.run.worker);
  add_job_option(app, o.run.jobs);
  exclude_suites_beside_a_script(app);
  for (const auto* name :
       {"--suite", "--all", "--script", "--command", "--worker", "--scale", "--axis", "--name"})
    record->excludes(name);
}

}  // namespace trainbench::inline cli
