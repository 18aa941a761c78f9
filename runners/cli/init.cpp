#include <algorithm>

#include "runners/analysis/diagnose/findings.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/project/starter.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/run/explain.hpp"
#include "runners/engine/targets/script_variables.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {

struct InitOptions {
  WorkerOptions worker{.timeout = "2m"};
  std::vector<std::string> argv;
};

namespace fs = std::filesystem;
namespace {

WorkerOptions with_the_command(const InitOptions& options) {
  auto worker = options.worker;
  const auto& words = options.argv;
  if (!words.empty())
    worker.scripts.push_back(words.size() == 1 ? words.front() : command_text(words));
  if (worker.scripts.size() != 1)
    throw InputError("init takes one training command, as in: bench init 'python train.py'");
  if (worker.names.empty()) worker.names = {"train"};
  check_job_name(worker.names.front());
  return worker;
}

void print_next_steps(const Started& started, const Script& script, const fs::path& root,
                      bool has_repository) {
  const auto branch = first_line(git(root, {"symbolic-ref", "--short", "--quiet", "HEAD"}));
  Argv add{"git", "add"};
  add.insert(add.end(), started.written.begin(), started.written.end());
  for (const auto& file : script.inputs()) {
    if (file.extension() == ".py" && is_inside(file, root)) add.push_back(fs::proximate(file));
  }
  print_line("\nNext, commit these files and your script:", Tone::heading);
  if (!has_repository) print_line("  git init");
  if (!started.written.empty())
    print_line(fmt::format("  {} && git commit -m 'Gate the training speed'", command_text(add)));
  print_line("Then, after any change, see whether it made training slower:", Tone::heading);
  print_line("  " + pasteable_command(
                        {program_name(), "run", "--against", branch.empty() ? "main" : branch}));
  print_paragraph(
      "Before you push, set the variable TRAINBENCH_URL of your GitHub repository to trainbench's "
      "git address. The workflow needs it.");
}

}  // namespace

int init_command(const InitOptions& options) {
  const auto worker = with_the_command(options);
  if (const auto folder = project_folder(); folder != fs::current_path()) {
    throw InputError(
        "there is a project in {0} already, and its commands run there; run init from {0}",
        fs::proximate(folder).string());
  }
  const auto script = parse_scripts(worker, {}).own.front();
  Progress progress;
  const auto tried = profile_script(
      *script, worker.steps, parse_duration(worker.timeout, "--timeout"), sink_for(progress));
  progress.clear();
  if (tried.status != Status::ok || !tried.seconds)
    throw InputError("the command cannot be gated as it is, so nothing was written: {}",
                     tried.message);
  print_line(fmt::format("It runs, at {} a step.", format_seconds(*tried.seconds)), Tone::good);
  if (const auto findings = find_causes(tried); !findings.empty())
    print_finding(findings.front(), 2);
  print_line("");

  const auto top = first_line(git(".", {"rev-parse", "--show-toplevel"}));
  const auto root = top.empty() ? fs::current_path() : fs::path(top);
  const auto command = with_secrets_hidden(worker.scripts.front());
  const auto started = start_project(
      {.name = worker.names.front(),
       .script = command,
       .step = worker.step,
       .timeout = worker.timeout == InitOptions{}.worker.timeout ? std::nullopt
                                                                 : std::optional(worker.timeout),
       .allowed_writes = worker.allowed_writes,
       .steps = worker.steps,
       .allow_uploads = worker.allow_uploads},
      root);
  for (const auto& line : started.lines) fmt::print("{}\n", line);
  if (command != worker.scripts.front()) {
    print_paragraph(
        fmt::format("The command holds a secret, so the job takes it from a variable: {}. Set that "
                    "wherever the job runs.",
                    command),
        0, Tone::doubtful);
  }
  print_next_steps(started, *script, root, !top.empty());
  return 0;
}

void register_init(Registry& registry) {
  auto [app, o] = registry.add<InitOptions>(
      "init", "Try a training command, and set this project up to gate it", init_command);
  add_script_options(app, o.worker);
  option(app, "--timeout", "DURATION", o.worker.timeout, "Limit for one step or one set-up");
  option(app, "command", "COMMAND", o.argv, "The same as --script, as in 'python train.py'");
  app.positionals_at_end();
}

}  // namespace trainbench::inline cli
