#include <unistd.h>

#include "runners/analysis/gate/nightly_noise.hpp"
#include "runners/analysis/results/result_files.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/project/project.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/run/compare.hpp"
#include "runners/engine/targets/script_case.hpp"
#include "runners/engine/targets/script_variables.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/output/formats/outputs.hpp"
#include "runners/output/formats/writers.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;
namespace {

const std::map<std::string, Output> nights_files{{"record.json", Output::record},
                                                 {"report.html", Output::report},
                                                 {"summary.md", Output::markdown},
                                                 {"junit.xml", Output::junit}};

// The history lives outside the checkout, which a CI job may wipe, and each project has its own.
fs::path usual_history(const fs::path& root) {
  const auto state = variable("XDG_STATE_HOME");
  return (state.empty() ? fs::path(variable("HOME")) / ".local/state" : fs::path(state)) /
         "trainbench/histories" /
         fmt::format("{}-{:.8}", plain_name(root.filename()), digest(root.string()));
}

fs::path folder_of(const NightlyOptions& options) {
  return options.run.out.empty() ? project_folder() / "results/nightly"
                                 : fs::absolute(options.run.out);
}

// A step that fails cannot hide the gate's own status, and cannot leave the night green.
bool attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench: {}\n", printable(error.what()));
    return false;
  }
}

// A damaged file costs only its own night, and an empty history leaves the calibration in force.
NoiseByCase noise_in(const fs::path& history) {
  Nights nights;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(
           history, fs::directory_options::skip_permission_denied, absent)) {
    if (entry.path().extension() == ".json")
      attempt([&] { nights.add(read_result_file(entry.path())); });
  }
  return nights.noise();
}

SavedRun gate(const NightlyOptions& options, const fs::path& record, const fs::path& history) {
  if (!options.shards.empty())
    return {.record = merge_files(options.shards, record, nearest_baselines()), .path = record};
  auto run = options.run;
  run.out = record;
  // Without this, a night that had lost its baseline would pass.
  if (run.gate.require.empty() && !run.against) run.gate.require = "paired";
  return run_with_progress(run, run.against ? NoiseByCase{} : noise_in(history));
}

void add_bisection(Record& record, const fs::path& path) {
  export_hidden_values();
  const auto found =
      bisect_jobs({.run = {.gate = {.baselines = usual_baselines()}}, .record = path});
  record.bisection = found.bisection;
  write_record(path, record);
}

}  // namespace

void clear_last_night(const NightlyOptions& options) {
  const auto folder = folder_of(options);
  if (fs::exists(folder) && !fs::is_directory(folder))
    throw InputError("nightly's --out takes a folder, and {} is a file", folder.string());
  std::vector<fs::path> inputs(options.shards.begin(), options.shards.end());
  inputs.insert(inputs.end(), {options.run.baseline.value_or(""), options.run.resume});
  for (const auto& [name, kind] : nights_files)
    check_output(folder / name, kind, inputs, options.run.gate.baselines);
  for (const auto& [name, kind] : nights_files) fs::remove(folder / name);
}

int nightly_command(const NightlyOptions& options) {
  const auto folder = folder_of(options);
  const auto history = fs::absolute(options.history.empty() ? usual_history(project_folder())
                                                            : fs::path(options.history));
  const auto path = folder / "record.json";
  const bool prints = !options.run.json;
  auto record = gate(options, path, history).record;
  const int status = record.outcome.value().exit;
  if (prints) print_run(record, path, options.run);
  bool whole = true;

  // A branch's times would show in the history as changes that main never had.
  const bool of_the_history = !options.run.against && !record.run.value().against_live_code;
  if (of_the_history) {
    const auto stamp = date_in_a_name(record.date);
    whole &= attempt([&] {
      write_atomically(history / fmt::format("{}-{}.json", stamp, getpid()), brief_text(record));
    });
  }
  const auto write_reports = [&] {
    const auto page = folder / "report.html";
    // One damaged file in the history must not cost tonight's report.
    if (!of_the_history ||
        !attempt([&] { write_report({.paths = {history}, .out = page, .record = path}); }))
      whole &= attempt([&] { write_report({.paths = {path}, .out = page}); });
    whole &= attempt([&] { write_atomically(folder / "summary.md", markdown_text(record)); });
    whole &= attempt([&] { write_atomically(folder / "junit.xml", junit_text(record)); });
  };
  write_reports();  // A CI job may time out during the bisection, so the reports come first.
  if (options.bisect && tally_of(record).regressed > 0 &&
      attempt([&] { add_bisection(record, path); })) {
    if (prints) print_chapters(record);
    write_reports();
  }
  if (!prints) fmt::print("{}", record_text(record));
  if (prints && fs::exists(folder / "report.html"))
    print_line("Report: " + (folder / "report.html").string());
  return whole || status != 0 ? status : static_cast<int>(Exit::bad_input);
}

void register_nightly(Registry& registry) {
  auto [app, o] = registry.add<NightlyOptions>(
      "nightly", "Run the gate for CI, keep a history, and write the reports", nightly_command);
  o.run.arguments = registry.arguments;
  add_nightly_options(app, o);
  // This comes before anything that could fail, so that last night's files never pass for
  // tonight's.
  app.final_callback([&options = o] { clear_last_night(options); });
}

}  // namespace trainbench::inline cli
