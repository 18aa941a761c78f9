#include "runners/cli/flags.hpp"

#include "runners/system/text/error.hpp"

namespace trainbench::inline cli {

// CLI11 would read an empty value as no value.
CLI::Option* option(CLI::App& app, const char* name, const char* value_name,
                    std::optional<std::string>& value, const char* help) {
  const auto set = [&value, name](const std::string& text) {
    if (text.empty()) throw InputError("{} needs a value and got an empty one", name);
    value = text;
  };
  return app.add_option_function<std::string>(name, set, help)->type_name(value_name);
}

void add_worker_options(CLI::App& app, WorkerOptions& o) {
  app.option_defaults()->group("Where it runs");
  option(app, "--device", "auto|cpu|cuda[:N]", o.device, "cuda never falls back to the CPU");
  option(app, "--threads", "N", o.threads, "Threads for PyTorch (default: its own choice)")
      ->check(CLI::Range(1, 4096).description(""));
  option(app, "--data", "DIR", o.data,
         "CIFAR-10 binary, IDX or class folders (default: generated)");
  option(app, "--worker", "COMMAND", o.command, "Another worker than the bundled one");
  option(app, "--timeout", "DURATION", o.timeout, "Limit for one step or one set-up");
  option(app, "--machine", "NAME", o.machine, "Name for this machine's baselines");
}

void add_select_options(CLI::App& app, SelectOptions& o) {
  app.option_defaults()->group("What to measure");
  auto* suites = option(app, "--suite", "NAME", o.suites, "See `bench list`")->delimiter(',');
  app.add_flag("--all", o.all, "Every suite")->excludes(suites);
  option(app, "--scale", "NAME", o.scale,
         "smoke, quick (CPU default), nightly (CUDA default) or full");
  option(app, "--axis", "NAME=V1,V2", o.axes,
         "Replace the values of an axis, or fill {NAME} in a script");
  option(app, "--filter", "REGEX", o.filter, "Only the cases whose id holds a match");
}

void add_build_options(CLI::App& app, WorkerOptions& o) {
  option(app, "--build", "COMMAND", o.build, "Builds the job in a checkout of an old commit");
  option(app, "--environment", "COMMAND", o.environment,
         "Makes an old commit's environment in $TRAINBENCH_ENV");
}

void add_script_options(CLI::App& app, WorkerOptions& o) {
  option(app, "--script", "COMMAND", o.scripts,
         "A PyTorch, JAX or Keras script, as in 'python train.py'; repeatable")
      ->allow_extra_args(false);
  option(app, "--name", "NAME", o.names, "For a script's case, in place of its command")
      ->allow_extra_args(false);
  option(app, "--step", "KIND", o.step,
         "optimizer, backward, model, loader, jit or MODULE:FUNCTION (default: found out)");
  option(app, "--allow-writes", "[PATH]", o.allowed_writes,
         "Keep what a script writes there. With no path, keep all that it writes")
      ->expected(0, 1)
      ->allow_extra_args(false)
      ->default_str("/");
  app.add_flag("--allow-uploads", o.allow_uploads, "Send what a script uploads");
  option(app, "--steps", "N", o.steps,
         "Of the script (default: a run covers its whole job, or about 30 s of it)")
      ->check(CLI::Range(1, 1'000'000).description(""));
}

void add_command_option(CLI::App& app, WorkerOptions& o) {
  option(app, "--command", "COMMAND", o.programs,
         "A Google Benchmark program, or any whole process; repeatable")
      ->allow_extra_args(false)
      ->excludes("--script");
}

void exclude_suites_beside_a_script(CLI::App& app) {
  for (const auto* other : {"--suite", "--all", "--data", "--worker"}) {
    for (const auto* own : {"--script", "--command"}) app.get_option(own)->excludes(other);
  }
}

void add_baselines_option(CLI::App& app, std::string& folder) {
  option(app, "--baselines", "DIR", folder, "The folder of baselines");
}

void add_job_option(CLI::App& app, std::vector<std::string>& jobs) {
  auto* job = option(app, "--job", "NAME", jobs, "Of the project file (default: all of them)")
                  ->delimiter(',')
                  ->allow_extra_args(false)
                  ->group("What to measure");
  for (const auto* other : {"--suite", "--all", "--script", "--command", "--worker"})
    job->excludes(other);
}

void add_run_options(CLI::App& app, RunOptions& o) {
  add_select_options(app, o.select);
  add_script_options(app, o.worker);
  add_command_option(app, o.worker);
  option(app, "--shard", "I/N", o.shard, "Part I of N; see `bench merge`");
  option(app, "--budget", "DURATION", o.budget, "End within this, once every case has a time");
  option(app, "--resume", "FILE", o.resume, "Go on with an interrupted run's record");
  add_worker_options(app, o.worker);
  add_job_option(app, o.jobs);

  app.option_defaults()->group("The gate");
  add_baselines_option(app, o.gate.baselines);
  const std::vector sources{
      option(app, "--baseline", "FILE", o.baseline, "Gate on this record instead"),
      option(app, "--against", "GIT_REV", o.against,
             "Alternate with the merge base of this revision"),
      option(app, "--against-worker", "COMMAND", o.against_worker, "Alternate with this worker"),
      option(app, "--against-script", "COMMAND", o.against_script, "Alternate with this script")
          ->needs("--script"),
      option(app, "--against-command", "COMMAND", o.against_command, "Alternate with this command")
          ->needs("--command"),
      app.add_flag("--no-baseline", o.no_baseline, "Only measure")};
  for (auto* one : sources) {
    for (auto* other : sources) {
      if (one != other) one->excludes(other);
    }
  }
  exclude_suites_beside_a_script(app);
  app.get_option("--script")->excludes("--against-worker");
  app.get_option("--command")->excludes("--against-worker");
  add_build_options(app, o.worker);
  app.add_flag("--no-replay", o.no_replay, "Use the baseline's stored times, not its code");
  option(app, "--threshold", "PERCENT", o.gate.threshold, "The smallest slowdown that fails");
  option(app, "--drift", "PERCENT", o.gate.drift,
         "Allowance for stored times (default: calibrated)");
  app.add_flag("--strict", o.gate.strict, "Exit 3 if anything is inconclusive or left open");
  app.add_flag("--same-training", o.gate.same_training, "Exit 1 if a script learns something else");
  option(app, "--require", "paired|stored", o.gate.require, "Exit 3 if the evidence is weaker")
      ->check(CLI::IsMember({"paired", "stored"}).description(""));

  app.option_defaults()->group("Output");
  option(app, "--out", "FILE", o.out, "Where the record goes (default: a new file in results/)");
  app.add_flag("--json", o.json, "Print the record and nothing else");
}

void add_nightly_options(CLI::App& app, NightlyOptions& o) {
  add_run_options(app, o.run);
  app.get_option("--out")->type_name("DIR")->description(
      "For the record, the report and the exports (default: results/nightly)");
  app.option_defaults()->group("The night");
  option(app, "--history", "DIR", o.history,
         "The folder of past records (default: in ~/.local/state/trainbench)");
  app.add_flag("--bisect", o.bisect, "On a regression, find the commit");
  option(app, "--merge", "RECORD", o.shards,
         "Measure nothing, and finish the night of these shards");
}

}  // namespace trainbench::inline cli
