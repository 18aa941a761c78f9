#include "runners/engine/run/run.hpp"

#include <algorithm>

#include "runners/cli/arguments.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/recorded.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/run/jobs.hpp"
#include "runners/engine/targets/workers.hpp"
#include "runners/output/messages/advice.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {
namespace {

Against parse_against(const RunOptions& options, const Scripts& scripts) {
  if (options.no_baseline) return AgainstNothing{};
  if (options.against) return AgainstRevision{*options.against};
  if (options.against_worker)
    return AgainstCommand{{own_worker(parse_command(*options.against_worker, "--against-worker"))}};
  if (scripts.rivals.empty())
    return AgainstBaselines{.file = options.baseline, .replay = !options.no_replay};
  return AgainstCommand{scripts.rivals};
}

// Returns the options that differ from their defaults, apart from those that select cases.
Argv repeated_options(const RunOptions& options) {
  Argv words;
  const auto add = [&](const char* flag, const std::optional<std::string>& value,
                       std::string_view usual = {}) {
    if (value && *value != usual) words.insert(words.end(), {flag, *value});
  };
  const RunOptions usual;
  add("--device", options.worker.device, usual.worker.device);
  add("--threads", std::to_string(options.worker.threads), "0");
  add("--data", options.worker.data);
  add("--worker", options.worker.command);
  add("--machine", options.worker.machine);
  add("--baselines", options.gate.baselines, usual_baselines());
  add("--baseline", options.baseline);
  add("--against", options.against);
  add("--against-worker", options.against_worker);
  add("--against-script", options.against_script);
  add("--steps", std::to_string(options.worker.steps), "0");
  add("--against-command", options.against_command);
  add("--step", options.worker.step);
  add("--build", options.worker.build);
  add("--environment", options.worker.environment);
  add("--threshold", options.gate.threshold, usual.gate.threshold);
  add("--drift", options.gate.drift);
  if (options.worker.allow_uploads) words.emplace_back("--allow-uploads");
  if (options.no_replay) words.emplace_back("--no-replay");
  if (options.gate.same_training) words.emplace_back("--same-training");
  for (const auto& path : options.worker.allowed_writes) add("--allow-writes", path);
  return without_secrets(words);
}

}  // namespace

RunRequest parse_run(const RunOptions& options) {
  if (options.gate.same_training && options.worker.scripts.empty())
    throw InputError("--same-training requires --script");
  RunRequest request{.selection = parse_selection(options.select, options.worker, options.shard),
                     .steps = options.worker.steps,
                     .gate = parse_gate(options.gate),
                     .out = options.out,
                     .resume = options.resume,
                     .invocation = {.program = program_name(),
                                    .arguments = without_secrets(options.arguments),
                                    .repeated = repeated_options(options)}};
  if (options.budget) request.budget = parse_duration(*options.budget, "--budget");
  const auto scripts =
      parse_scripts(options.worker, options.select.axes,
                    options.against_script ? options.against_script : options.against_command);
  request.target_set = parse_target(options.worker, scripts);
  request.against = parse_against(options, scripts);
  return request;
}

SavedRun run_with_progress(const RunOptions& options, const NoiseByCase& learnt) {
  const auto typed = repeated_options(options);
  const auto all = with_project_jobs(options);
  NamedRequests jobs;
  for (const auto& job : all) {
    auto& [name, request] =
        jobs.emplace_back(job.jobs.empty() ? "" : job.jobs.front(), parse_run(job));
    request.gate.learnt = learnt;
    if (name.empty()) continue;
    request.project = job.project;
    request.invocation.job = name;
    request.invocation.repeated = typed;
    request.invocation.arguments.insert(request.invocation.arguments.end(), {"--job", name});
  }
  if (jobs.size() > 1 && (options.shard != RunOptions{}.shard || !options.resume.empty()))
    throw InputError(
        "--shard and --resume take one job, and the project has several; give --job NAME");
  Progress progress;
  return jobs.size() == 1 ? run(jobs.front().second, sink_for(progress))
                          : run_jobs(jobs, all.front().arguments, sink_for(progress));
}

void print_run(const Record& record, const std::filesystem::path& saved,
               const RunOptions& options) {
  const auto path = from_start(saved);
  print_results(record);
  print_line("\nRecord: " + path);
  const auto ungated = [](const Verdict& v) {
    return v.metric.is_primary() && v.evidence == Evidence::none && v.decision != Decision::missing;
  };
  const auto suggest = [&](const std::string& purpose, Argv words) {
    words.insert(words.begin(), program_name());
    if (was_typed("--baselines", options))
      words.insert(words.end(), {"--baselines", options.gate.baselines});
    print_line(purpose + pasteable_command(words));
  };
  if (acceptance_advice(record, path))
    suggest("If this is intended: ", {"accept", path, "--reason", "WHY"});
  if (!record.run->against_live_code && std::ranges::any_of(record.verdicts, ungated))
    suggest("To gate later runs on it: ", {"baseline", "save", path});
  print_line("To see where the time goes: " + pasteable_command({program_name(), "explain", path}));
}

int run_command(const RunOptions& options) {
  const auto [record, path] = run_with_progress(options);
  if (options.json) {
    fmt::print("{}", record_text(record));
  } else {
    print_run(record, path, options);
  }
  return static_cast<int>(record.outcome->exit);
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

void register_run(Registry& registry) {
  auto [app, o] = registry.add<RunOptions>(
      "run", "Measure jobs or suites, save the record and gate it", [](const RunOptions& options) {
        const bool bare = !options.resume.empty() && options.select.suites.empty() &&
                          !options.select.all && options.worker.scripts.empty() &&
                          options.worker.programs.empty() && options.jobs.empty();
        return bare ? resume_with_recorded_arguments(options) : run_command(options);
      });
  o.arguments = registry.arguments;
  add_run_options(app, o);
}

}  // namespace trainbench::inline cli
