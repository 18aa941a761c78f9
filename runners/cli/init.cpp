#include <algorithm>
#include <regex>

#include "runners/analysis/diagnose/findings.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/project/starter.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/run/explain.hpp"
#include "runners/engine/targets/script_variables.hpp"
#include "runners/model/record/coverage.hpp"
#include "runners/output/messages/segments.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {

struct InitOptions {
  WorkerOptions worker{.timeout = "2m"};
  std::vector<std::string> argv;
  std::string runner;
  std::string source;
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
  if (!options.runner.empty() && options.runner != "hosted" && options.runner != "gpu")
    throw InputError("--runner takes hosted or gpu; got '{}'", options.runner);
  if (worker.names.empty()) worker.names = {"train"};
  check_job_name(worker.names.front());
  return worker;
}

// Whatever else went wrong follows from a failed import, so that is said first.
ProfiledScript try_the_command(const Script& script, const WorkerOptions& worker) {
  const auto patience = parse_duration(worker.timeout, "--timeout");
  Progress progress;
  std::string why;
  try {
    auto tried =
        profile_script(script, worker.steps, patience, sink_for(progress), /*follows=*/true);
    if (tried.result.status == Status::ok && tried.result.seconds) return tried;
    why = tried.result.message;
  } catch (const InputError& error) {
    why = error.what();
  }
  progress.clear();
  static const std::regex failed_import(R"(\b(ModuleNotFoundError|ImportError): [^\n]{0,300})");
  if (std::smatch found; std::regex_search(why, found, failed_import)) {
    throw InputError(
        "the script cannot import what it needs: {}\nInstall that for the Python that runs the "
        "command, or activate your environment, and run init again. Nothing was written.\n\n{}",
        found.str(), why.substr(why.find('\n') + 1));
  }
  throw InputError("the command cannot be gated as it is, so nothing was written: {}", why);
}

// docs/figures.md has the measured costs of a pass.
void print_what_was_seen(const CaseResult& result, std::int64_t steps) {
  print_line(fmt::format("It runs, at {} a step.", format_seconds(result.seconds.value())),
             Tone::good);
  const auto times = times_of(result, {});
  if (!times.segments.empty()) {
    std::vector<std::string> parts;
    parts.reserve(times.segments.size());
    for (const auto& segment : times.segments)
      parts.push_back(fmt::format("{} {}", segment.name, format_seconds(segment.after)));
    const bool ended = result.job_steps > 0;
    print_paragraph(fmt::format("{}: {}.",
                                ended ? "It ran to its end" : "It was stopped early, after",
                                fmt::join(parts, ", ")));
    std::vector<std::string_view> unseen;
    for (const auto kind : {SegmentKind::evaluation, SegmentKind::checkpoint}) {
      if (result.job.segment(kind).count == 0) unseen.push_back(enum_name(kind));
    }
    if (!unseen.empty()) print_paragraph(fmt::format("No {} was seen.", fmt::join(unseen, " or ")));
    const double a_side = steps == 0 ? result.job.seconds()
                                     : result.job.segment(SegmentKind::setup).seconds +
                                           static_cast<double>(steps) * *result.seconds;
    print_paragraph(
        fmt::format("A gate runs that much of the old code and of the new. Here, expect {} to {} "
                    "for a pass, and longer for a failure or while the machine is noisy.",
                    format_seconds(2 * a_side), format_seconds(4 * a_side)));
  }
  if (const auto findings = find_causes(result); !findings.empty())
    print_finding(findings.front(), 2);
  print_line("");
}

Workflow workflow_for(const InitOptions& options, const ProfiledScript& tried) {
  const bool ran_on_a_gpu = tried.handshake.environment.device.starts_with("cuda");
  Workflow workflow{.on_own_gpu = options.runner.empty() ? ran_on_a_gpu : options.runner == "gpu",
                    .source = options.source.empty() ? own_source() : Source{options.source}};
  if (!tried.handshake.interpreter.empty())
    add_packages(workflow, tried.handshake.interpreter, tried.loaded);
  return workflow;
}

void print_about_the_workflow(const Workflow& workflow, const std::string& command,
                              const fs::path& root) {
  const auto installs = install_commands(workflow, root);
  print_paragraph(fmt::format(
      "The workflow runs on {}, and installs {}",
      workflow.on_own_gpu ? "a self-hosted GPU runner" : "a runner of GitHub's, with no GPU",
      installs.empty() ? "no package." : "with: " + installs.back()));
  if (!workflow.source.address.starts_with("http")) {
    print_paragraph(
        "This copy of trainbench did not come from an address that GitHub can reach. Before you "
        "push, set ADDRESS in the workflow to trainbench's git address.",
        0, Tone::doubtful);
  }
  if (const auto program = command.substr(0, command.find(' '));
      program.find("/bin/") != std::string::npos && program.find('=') == std::string::npos) {
    print_paragraph(fmt::format("A runner may have no {}. In the job's command, write {} instead.",
                                program, fs::path(program).filename().string()),
                    0, Tone::doubtful);
  }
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
  const auto tried = try_the_command(*script, worker);
  print_what_was_seen(tried.result, worker.steps);
  const auto workflow = workflow_for(options, tried);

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
      workflow, root);
  for (const auto& line : started.lines) fmt::print("{}\n", line);
  if (command != worker.scripts.front()) {
    print_paragraph(
        fmt::format("The command holds a secret, so the job takes it from a variable: {}. Set that "
                    "wherever the job runs.",
                    command),
        0, Tone::doubtful);
  }
  const auto is_the_workflow = [](const fs::path& file) { return file.extension() == ".yml"; };
  if (std::ranges::any_of(started.written, is_the_workflow))
    print_about_the_workflow(workflow, command, root);
  print_next_steps(started, *script, root, !top.empty());
  return 0;
}

void register_init(Registry& registry) {
  auto [app, o] = registry.add<InitOptions>(
      "init", "Try a training command, and set this project up to gate it", init_command);
  add_script_options(app, o.worker);
  option(app, "--timeout", "DURATION", o.worker.timeout, "Limit for one step or one set-up");
  option(app, "--runner", "hosted|gpu", o.runner,
         "Where the workflow runs (default: gpu, self-hosted, if the command uses one)");
  option(app, "--source", "URL", o.source,
         "The git address from which the workflow fetches trainbench (default: this copy's)");
  option(app, "command", "COMMAND", o.argv, "The same as --script, as in 'python train.py'");
  app.positionals_at_end();
}

}  // namespace trainbench::inline cli
