#include "runners/run/run.hpp"

#include <algorithm>

#include "runners/cli/options.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/kinds/kinds.hpp"
#include "runners/kinds/script_variables.hpp"
#include "runners/run/jobs.hpp"
#include "runners/terminal/results.hpp"
#include "runners/terminal/text.hpp"
#include "runners/text/shell.hpp"

namespace trainbench {
namespace {

Against parse_against(const RunOptions& options, const Scripts& scripts) {
  if (options.no_baseline) return AgainstNothing{};
  if (options.against) return AgainstRevision{*options.against};
  if (options.against_worker)
    return AgainstRival{
        {own_worker(parse_command(*options.against_worker, "--against-worker"), {})}};
  if (scripts.rivals.empty())
    return AgainstBaselines{.file = options.baseline, .replay = !options.no_replay};
  return AgainstRival{scripts.rivals};
}

Words without_secrets(Words arguments) {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    auto& word = arguments[i];
    for (const std::string flag :
         {"--script", "--against-script", "--command", "--against-command"}) {
      if (arguments[i - 1] == flag) word = with_values_hidden(word);
      if (word.starts_with(flag + '='))
        word = fmt::format("{}={}", flag, with_values_hidden(word.substr(flag.size() + 1)));
    }
  }
  return arguments;
}

// The options that are not the usual ones, apart from those that select cases.
Words repeated_options(const RunOptions& options) {
  Words words;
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
  add("--threshold", options.gate.threshold, usual.gate.threshold);
  add("--drift", options.gate.drift);
  if (options.no_replay) words.emplace_back("--no-replay");
  if (options.gate.same_training) words.emplace_back("--same-training");
  for (const auto& path : options.worker.allowed_writes) add("--allow-writes", path);
  return without_secrets(words);
}

void print(const SavedRun& saved, const RunOptions& options, bool usual_folder) {
  const auto& record = saved.record;
  const auto path = from_start(saved.path);
  print_results(record);
  print_line("\nRecord: " + path);
  const auto ungated = [](const Verdict& v) {
    return v.metric.leads() && v.evidence == Evidence::none;
  };
  if (!record.run->against_live_code && std::ranges::any_of(record.verdicts, ungated)) {
    Words save{program_name(), "baseline", "save", path};
    if (!usual_folder) save.insert(save.end(), {"--baselines", options.gate.baselines});
    print_line("To gate later runs on it: " + pasteable_command(save));
  }
  print_line("To see where the time goes: " + pasteable_command({program_name(), "explain", path}));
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
  request.target = parse_target(options.worker, scripts);
  request.against = parse_against(options, scripts);
  return request;
}

int run_command(const RunOptions& options) {
  const auto typed = repeated_options(options);
  const bool usual_folder = options.gate.baselines == usual_baselines();
  NamedRequests jobs;
  for (const auto& job : with_project_jobs(options)) {
    auto& [name, request] =
        jobs.emplace_back(job.jobs.empty() ? "" : job.jobs.front(), parse_run(job));
    if (name.empty()) continue;
    request.invocation.job = name;
    request.invocation.repeated = typed;
    request.invocation.arguments.insert(request.invocation.arguments.end(), {"--job", name});
  }
  if (jobs.size() > 1 && (options.shard != RunOptions{}.shard || !options.resume.empty()))
    throw InputError(
        "--shard and --resume take one job, and the project has several; give --job NAME");
  Progress progress;
  const auto saved = jobs.size() == 1 ? run(jobs.front().second, narrator_for(progress))
                                      : run_jobs(jobs, options.arguments, narrator_for(progress));
  progress.clear();
  if (options.json) {
    fmt::print("{}", record_text(saved.record));
  } else {
    print(saved, options, usual_folder);
  }
  return static_cast<int>(saved.record.outcome->exit);
}

}  // namespace trainbench
