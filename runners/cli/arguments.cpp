#include "runners/cli/arguments.hpp"

#include <functional>
#include <map>

#include "runners/cli/completion.hpp"
#include "runners/cli/flags.hpp"
#include "runners/cli/help.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/recorded.hpp"
#include "runners/files/files.hpp"
#include "runners/record/record.hpp"
#include "runners/text/error.hpp"
#include "runners/text/secrets.hpp"
#include "runners/text/shell.hpp"
#include "runners/text/spelling.hpp"

namespace trainbench {
namespace {

using Actions = std::map<CLI::App*, std::function<int()>>;

void add_baseline_commands(CLI::App& app, BaselineOptions& o, Actions& actions) {
  app.require_subcommand(1);
  add_baselines_option(app, o.baselines);
  const auto add = [&](const char* name, const char* help, auto command) -> CLI::App& {
    auto* added = app.add_subcommand(name, help);
    add_baselines_option(*added, o.baselines);
    actions[added] = [&o, command] { return command(o); };
    return *added;
  };
  auto& save = add("save", "Accept a record's cases", baseline_save_command);
  option(save, "record", "RECORD", o.record, "A run's record")->required();
  option(save, "--filter", "REGEX", o.filter, "Accept only these cases");
  option(save, "--reason", "TEXT", o.reason, "Why; `baseline show` prints it");
  save.add_flag("--counts-only", o.counts_only, "Keep only the work counts, for any machine");

  auto& rename = add("rename", "Give a case the id that it has now", baseline_rename_command);
  option(rename, "old", "OLD", o.from, "The id in the baselines")->required();
  option(rename, "new", "NEW", o.to, "The id today")->required();

  for (auto* command : {&add("list", "List the baselines", baseline_list_command),
                        &add("show", "Show their cases", baseline_show_command),
                        &add("remove", "Remove baselines or cases", baseline_remove_command)}) {
    option(*command, "suite,--suite", "NAME", o.suite, "Only this suite");
    option(*command, "--scale", "NAME", o.scale, "Only this scale");
    option(*command, "--machine", "NAME", o.machine, "Only this machine");
    option(*command, "--filter", "REGEX", o.filter, "Only these cases");
  }
}

void add_bisect_options(CLI::App& app, BisectOptions& o) {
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

void add_tune_options(CLI::App& app, TuneOptions& o) {
  add_script_options(app, o.worker);
  option(app, "--job", "NAME", o.job, "A script of the project file")->excludes("--script");
  option(app, "--axis", "NAME=VALUE", o.axes, "Fill {NAME} in the script");
  option(app, "--budget", "DURATION", o.budget, "For the whole search");
  option(app, "--lever", "NAME", o.levers, "Try only these (default: as the explanation suggests)")
      ->delimiter(',');
  option(app, "--threshold", "PERCENT", o.threshold, "The smallest gain that is worth an edit");
  option(app, "--timeout", "DURATION", o.worker.timeout, "Limit for one step or one set-up");
  option(app, "--out", "FILE", o.out, "Where the record goes (default: a new file in results/)");
  app.add_flag("--json", o.json, "Print the record and nothing else");
}

// `bench run --resume FILE` needs no other argument: the record holds them.
int resume_with_recorded_arguments(const RunOptions& options) {
  const auto record = read_record(options.resume);
  if (!record.run || record.run->arguments.empty() || record.run->arguments.front() != "run")
    throw InputError("{} was not written by `bench run`, so it cannot be resumed", options.resume);
  const auto recorded = recorded_options(record, options.resume);
  if (!record.run->jobs.empty())
    throw InputError("{} holds several jobs, and cannot be resumed; run the rest with --job NAME",
                     options.resume);
  if (!names_what_to_measure(recorded) && recorded.jobs.empty())
    throw InputError("{} names no suite; give --suite or --all", options.resume);
  auto arguments = recorded.arguments;
  arguments.insert(arguments.end(), {"--out", options.resume});
  arguments.insert(arguments.end(), options.arguments.begin() + 1, options.arguments.end());
  return dispatch(arguments);
}

// Only once a command needs them, so that a fault in the project file stops nothing else.
void use_projects_baselines(CLI::App& command) {
  auto* folder = command.get_option_no_throw("--baselines");
  const auto* outer = command.get_parent()->get_option_no_throw("--baselines");
  if (folder == nullptr || folder->count() > 0 || (outer != nullptr && outer->count() > 0)) return;
  folder->add_result(usual_baselines())->run_callback();
}

void check_command_name(const CLI::App& app, const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  for (const auto* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (arguments.empty() || arguments[0].starts_with('-') ||
      std::ranges::count(names, arguments[0]) > 0)
    return;
  throw InputError("there is no command '{}'; {}. See `bench --help`", arguments[0],
                   suggestion(arguments[0], names));
}

}  // namespace

int dispatch(const std::vector<std::string>& arguments) {
  if (arguments.size() > 1 && arguments[0].starts_with("--as-")) {
    const std::vector words(arguments.begin() + 1, arguments.end());
    if (arguments[0] == "--as-adapter") return adapter_part(words);
    if (arguments[0] == "--as-deputy") return deputy_part(words);
  }
  remember_secrets_in(arguments);
  CLI::App app("Measures training pipelines: how fast is it, did it get slower, and why.", "bench");
  app.formatter(std::make_shared<Help>());
  app.set_version_flag("--version", "trainbench " TRAINBENCH_VERSION);
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 nothing regressed, 1 a regression or a failed check, 2 bad usage or "
      "input, 3 could not judge.");
  Actions actions;
  const auto add = [&](const char* name, const char* help, auto action) -> CLI::App& {
    auto* added = app.add_subcommand(name, help);
    actions[added] = action;
    return *added;
  };

  InitOptions init;
  auto& starter = add("init", "Try a training command, and set this project up to gate it",
                      [&] { return init_command(init); });
  add_script_options(starter, init.worker);
  option(starter, "--timeout", "DURATION", init.worker.timeout, "Limit for one step or one set-up");
  option(starter, "command", "COMMAND", init.words,
         "The same as --script, as in 'python train.py'");
  starter.positionals_at_end();

  RunOptions run{.arguments = arguments};
  add_run_options(add("run", "Measure jobs or suites, save the record and gate it",
                      [&] {
                        const bool bare = !run.resume.empty() && run.select.suites.empty() &&
                                          !run.select.all && run.worker.scripts.empty() &&
                                          run.worker.programs.empty() && run.jobs.empty();
                        return bare ? resume_with_recorded_arguments(run) : run_command(run);
                      }),
                  run);

  ListOptions list;
  auto& lister =
      add("list", "List the suites, or one suite's cases", [&] { return list_command(list); });
  option(lister, "--suite", "NAME", list.suites, "Show this suite's axes and cases")
      ->delimiter(',');
  option(lister, "--scale", "NAME", list.scale, "The scale whose cases are shown");
  option(lister, "--worker", "COMMAND", list.worker.command, "Another worker than the bundled one");
  lister.add_flag("--json", list.json, "Print the suites as JSON");

  BaselineOptions baseline;
  add_baseline_commands(
      *app.add_subcommand("baseline", "Save, rename, list, show or remove baselines"), baseline,
      actions);

  AcceptOptions accept;
  auto& accepter = add("accept", "Let one intended slowdown or lost case through the gate",
                       [&] { return accept_command(accept); });
  option(accepter, "record", "RECORD", accept.record, "Of the run that did not pass")->required();
  option(accepter, "--reason", "TEXT", accept.reason, "Why it is intended, for the reviewers")
      ->required();
  add_baselines_option(accepter, accept.baselines);

  ExplainOptions explain;
  auto& explainer = add("explain", "Say why a case or a profiler trace is slow, or how two differ",
                        [&] { return explain_command(explain); });
  option(explainer, "record", "RECORD|TRACE", explain.record,
         "A run's record, a PyTorch profiler trace, or a folder with one for each rank");
  option(explainer, "cases", "CASE|TRACE", explain.cases,
         "One case, or a case and its reference; or a later trace");
  add_script_options(explainer, explain.worker);
  option(explainer, "--axis", "NAME=V1,V2", explain.axes, "Fill {NAME} in the script");
  option(explainer, "--job", "NAME", explain.job, "A script of the project file")
      ->excludes("--script")
      ->excludes("record");
  option(explainer, "--timeout", "DURATION", explain.worker.timeout,
         "For one step of the script; what was seen by then is explained");
  explainer.add_flag("--json", explain.json, "Print JSON");

  BisectOptions bisect{.run = {.arguments = arguments}};
  add_bisect_options(
      add("bisect", "Find the commit that made it slower", [&] { return bisect_command(bisect); }),
      bisect);

  TuneOptions tune;
  add_tune_options(
      add("tune", "Find the edits that make a script faster", [&] { return tune_command(tune); }),
      tune);

  NightlyOptions nightly{.run = {.arguments = arguments}};
  add_nightly_options(add("nightly", "Run the gate for CI, keep a history, and write the reports",
                          [&] { return nightly_command(nightly); }),
                      nightly);

  CalibrateOptions calibrate{.run = {.arguments = arguments}};
  auto& calibrator = add("calibrate", "Measure what this machine can resolve, and store its drift",
                         [&] { return calibrate_command(calibrate); });
  add_baselines_option(calibrator, calibrate.run.gate.baselines);
  option(calibrator, "--threshold", "PERCENT", calibrate.run.gate.threshold, "As for `bench run`");
  option(calibrator, "--budget", "DURATION", calibrate.budget, "For all suites or jobs together");
  option(calibrator, "--launches", "N", calibrate.launches, "At most this many (default: 96)")
      ->check(CLI::Range(12, 10'000).description(""));
  calibrator.add_flag("--forget", calibrate.forget, "Allow the stored drift to go down");
  add_select_options(calibrator, calibrate.run.select);
  add_script_options(calibrator, calibrate.run.worker);
  add_command_option(calibrator, calibrate.run.worker);
  add_worker_options(calibrator, calibrate.run.worker);
  add_job_option(calibrator, calibrate.run.jobs);
  exclude_suites_beside_a_script(calibrator);

  CompareOptions compare;
  auto& comparer = add("compare", "Judge saved results, ours or Google Benchmark's",
                       [&] { return compare_command(compare); });
  option(comparer, "old", "OLD", compare.before, "A file, or a folder with a file for each launch")
      ->required();
  option(comparer, "new", "NEW", compare.after, "The same, for the new code")->required();
  option(comparer, "--threshold", "PERCENT", compare.gate.threshold,
         "The smallest slowdown that fails");
  option(comparer, "--drift", "PERCENT", compare.gate.drift,
         "Allowance (default: 0 for Google Benchmark's files)");
  comparer.add_flag("--strict", compare.gate.strict,
                    "Exit 3 if anything is inconclusive or left open");
  add_baselines_option(comparer, compare.gate.baselines);
  option(comparer, "--out", "FILE", compare.out, "Save the comparison as a record");
  comparer.add_flag("--json", compare.json, "Print that record and nothing else");

  HistoryOptions history;
  auto& historian = add("history", "Find the lasting changes in many results",
                        [&] { return history_command(history); });
  option(historian, "paths", "PATH", history.paths, "Result files, or folders of them")->required();
  option(historian, "--threshold", "PERCENT", history.threshold, "The smallest change to report");
  historian.add_flag("--json", history.json, "Print JSON");

  ReportOptions report;
  auto& reporter =
      add("report", "Write one HTML page with figures", [&] { return report_command(report); });
  option(reporter, "paths", "PATH", report.paths,
         "A record or profiler traces; of several records, the latest and its history")
      ->required();
  option(reporter, "--out", "FILE.html", report.out, "The page")->required();
  option(reporter, "--record", "FILE", report.record, "Show this one, with the others as history");
  option(reporter, "--figures", "DIR", report.figures, "Also write each figure as a file");
  option(reporter, "--figure-format", "svg|png", report.figure_format, "Of those files")
      ->check(CLI::IsMember({"svg", "png"}).description(""));

  ExportOptions exported;
  auto& exporter = add("export", "Write a record in another tool's format",
                       [&] { return export_command(exported); });
  option(exporter, "record", "RECORD", exported.record, "A run's record")->required();
  option(exporter, "--format", "markdown|junit|csv|gbench|trace|brief", exported.format,
         "trace is for Perfetto, and brief for a history")
      ->required()
      ->check(
          CLI::IsMember({"markdown", "junit", "csv", "gbench", "trace", "brief"}).description(""));
  option(exporter, "--filter", "REGEX", exported.filter, "Only these cases");
  option(exporter, "--out", "FILE", exported.out, "Default: standard output");

  MergeOptions merge;
  auto& merger =
      add("merge", "Join the records of a run's shards", [&] { return merge_command(merge); });
  option(merger, "records", "RECORD", merge.records, "One for each shard")->required();
  option(merger, "--out", "FILE", merge.out, "The merged record")->required();

  DoctorOptions doctor;
  auto& examiner = add("doctor", "Describe this machine and what would disturb a run",
                       [&] { return doctor_command(doctor); });
  add_baselines_option(examiner, doctor.baselines);
  add_worker_options(examiner, doctor.worker);

  std::string shell;
  auto& completion = add("completion", "Print the script that completes these commands in a shell",
                         [&] { return completion_command(shell); });
  option(completion, "shell", "bash|zsh|fish", shell, "Your shell")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""));

  if (arguments.size() > 1 && arguments[0] == "--as-completer")
    return completer_part(app, {arguments.begin() + 1, arguments.end()});
  if (!arguments.empty() && arguments[0] == "help")
    return dispatch({arguments.size() > 1 ? arguments[1] : "--help", "--help"});
  check_command_name(app, arguments);
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& asked_for_help) {
    return app.exit(asked_for_help);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw InputError("{}; see `bench {}--help`", error.what(),
                     chosen.empty() ? "" : chosen.front()->get_name() + " ");
  }
  for (const auto& [command, action] : actions) {
    if (!command->parsed()) continue;
    if (command->get_name() == "nightly") clear_last_night(nightly);
    use_projects_baselines(*command);
    return action();
  }
  fmt::print(stderr, "{}", app.help());
  return static_cast<int>(Exit::bad_input);
}

}  // namespace trainbench
