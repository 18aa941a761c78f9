#include "runners/search/bisect.hpp"

#include "runners/cli/flags.hpp"
#include "runners/cli/options.hpp"
#include "runners/terminal/results.hpp"
#include "runners/terminal/text.hpp"
#include "runners/text/shell.hpp"

namespace trainbench {
namespace {

// What was typed now takes the place of what the failed run had.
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
  if (typed.budget) recorded.budget = typed.budget;
  if (!typed.select.filter.empty()) recorded.select.filter = typed.select.filter;
  if (typed.gate.threshold != usual.gate.threshold) recorded.gate.threshold = typed.gate.threshold;
  if (typed.gate.baselines != usual.gate.baselines) recorded.gate.baselines = typed.gate.baselines;
  recorded.arguments.insert(recorded.arguments.end(), typed.arguments.begin(),
                            typed.arguments.end());
  return recorded;
}

// Whatever says how a run is gated, split or saved has no part in a search.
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
  return job;
}

}  // namespace

BisectRequest parse_bisect(const BisectOptions& options) {
  if (options.record.empty() && !options.good) {
    throw InputError(
        "bisect takes --good REV and what to measure, or the RECORD of a run that failed");
  }
  std::optional<Record> failed;
  if (!options.record.empty()) failed = read_record(options.record);
  const auto run =
      failed ? amended(recorded_options(*failed, options.record), options.run) : options.run;
  BisectRequest request{.run = parse_run(only_the_job(run)),
                        .good = options.good.value_or(""),
                        .bad = options.bad.value_or(failed ? "" : "HEAD"),
                        .baseline = run.baseline,
                        .restart = options.restart};
  if (failed) aim_at_failure(request, *failed, options.record);
  return request;
}

int bisect_command(const BisectOptions& options) {
  auto request = parse_bisect(options);
  const auto path =
      search_record_path(options.run.out, "bisect", request.run.target, options.record);
  Progress progress;
  const auto record = bisect(std::move(request), narrator_for(progress));
  progress.clear();
  if (options.run.json) {
    fmt::print("{}", record_text(record));
  } else {
    print_chapters(record);
    print_line("\nRecord: " + path.string());
  }
  write_record(path, record);
  return static_cast<int>(record.bisection.value().culprits.empty() ? Exit::could_not_judge
                                                                    : Exit::passed);
}

}  // namespace trainbench
