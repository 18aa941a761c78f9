#include "runners/cli/options.hpp"

#include <algorithm>
#include <regex>

#include "runners/cli/project_jobs.hpp"
#include "runners/engine/adapters/subject.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/run/open.hpp"
#include "runners/engine/run/run.hpp"
#include "runners/engine/targets/any_program.hpp"
#include "runners/engine/targets/variants.hpp"
#include "runners/engine/targets/workers.hpp"
#include "runners/output/formats/outputs.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;

namespace {

BuildOptions build_options(const WorkerOptions& options) {
  return {.build = options.build,
          .environment = options.environment,
          .former = job_finder(options),
          .sandbox = [allowed = options.allowed_writes] { return parse_sandbox(allowed); }};
}

}  // namespace

CaseFilter parse_filter(const std::string& expression) {
  try {
    return [pattern = std::regex(expression)](const std::string& id) {
      return std::regex_search(id, pattern);
    };
  } catch (const std::regex_error&) {
    throw InputError("--filter takes a regular expression, as in 'conv=(looped|frozen)'; got '{}'",
                     expression);
  }
}

std::optional<Sandbox> parse_sandbox(const Argv& allowed) {
  if (std::ranges::count(allowed, "") > 0)
    throw InputError("--allow-writes takes a path or nothing, and got an empty one");
  if (std::ranges::count(allowed, "/") > 0) return std::nullopt;
  return choose_sandbox({allowed.begin(), allowed.end()}, programs_folder());
}

Scripts parse_scripts(const WorkerOptions& options, const Argv& axes,
                      const std::optional<std::string>& rival) {
  if (options.scripts.empty() && (options.step || options.steps > 0))
    throw InputError("{} requires --script", options.step ? "--step" : "--steps");
  const bool hooked = options.programs.empty();
  if (options.scripts.empty() && hooked) {
    const bool builds = !options.build.empty() || !options.environment.empty();
    const auto* const idle = !options.names.empty()                       ? "--name"
                             : options.allow_uploads                      ? "--allow-uploads"
                             : !options.allowed_writes.empty() && !builds ? "--allow-writes"
                                                                          : nullptr;
    if (idle == nullptr) return {};
    throw InputError("{} requires --script or --command", idle);
  }
  start_engine();
  Variants variants{.texts = hooked ? options.scripts : options.programs,
                    .names = options.names,
                    .axes = parse_axes(axes),
                    .rival = rival,
                    .noun = hooked ? "script" : "command"};
  if (const auto baselines = nearest_baselines(); baselines.has_parent_path())
    variants.project = fs::canonical(baselines.parent_path());
  const auto lines = expand(variants);
  for (const auto& [line, other] : lines) {
    if (hooked) check_can_be_hooked(line.argv, "--script");
    if (hooked && other) check_can_be_hooked(other->argv, "--against-script");
    if (!hooked && lines.size() > 1 && is_gbench_program({.argv = line.argv}))
      throw InputError(
          "a Google Benchmark program must be a run's only --command; give each a run of its own");
  }
  if (options.step) check_step(*options.step);
  ScriptOptions shared{.base = build_options(options),
                       .threads = options.threads,
                       .sandbox = parse_sandbox(options.allowed_writes),
                       .step = options.step.value_or(""),
                       .allow_uploads = options.allow_uploads};
  for (const auto& path : options.allowed_writes)
    shared.allowed_writes.push_back(fs::absolute(path));
  Scripts scripts;
  for (const auto& [line, other] : lines) {
    if (hooked) {
      scripts.own.push_back(std::make_shared<Script>(line, shared));
      if (other) scripts.rivals.push_back(std::make_shared<Script>(*other, shared));
    } else {
      scripts.programs.push_back(any_program(line, line, shared));
      if (other) scripts.rivals.push_back(any_program(*other, line, shared));
    }
  }
  return scripts;
}

TargetSet parse_target(const WorkerOptions& options, const Scripts& scripts) {
  start_engine();
  TargetSet target_set{
      .setup = {.device = options.device,
                .threads = options.threads,
                .data = options.data ? fs::absolute(*options.data).lexically_normal() : ""},
      .timeout = parse_duration(options.timeout, "--timeout"),
      .machine = options.machine};
  if (!scripts.own.empty()) {
    target_set.targets.assign(scripts.own.begin(), scripts.own.end());
  } else if (!scripts.programs.empty()) {
    target_set.targets = scripts.programs;
  } else if (options.command) {
    target_set.targets = {
        own_worker(parse_command(*options.command, "--worker"), build_options(options))};
  } else if (options.build.empty()) {
    target_set.targets = {bundled_worker()};
  } else {
    throw InputError("--build is for --worker; the bundled worker builds itself");
  }
  return target_set;
}

GateOptions parse_gate(const JudgeOptions& options) {
  GateOptions gate{.baselines = options.baselines,
                   .threshold = parse_percentage(options.threshold, "--threshold"),
                   .strict = options.strict,
                   .same_training = options.same_training};
  if (options.drift) gate.drift = parse_percentage(*options.drift, "--drift");
  if (!options.require.empty())
    gate.require = options.require == "paired" ? Evidence::paired : Evidence::stored;
  return gate;
}

Selection parse_selection(const SelectOptions& options, const WorkerOptions& worker,
                          const std::string& shard) {
  if (options.suites.empty() && !options.all && worker.scripts.empty() && worker.programs.empty()) {
    throw InputError(
        "say what to measure. `bench init 'python train.py'` writes a project file, whose jobs "
        "`bench run` then takes. Or give --script COMMAND, --command COMMAND, --suite NAME or "
        "--all; `bench list` shows the suites");
  }
  Selection selection{
      .suites = options.suites,
      .scale = options.scale,
      .axes = parse_axes(options.axes),
      .filter = [typed = parse_filter(options.filter), own = parse_filter(options.own_filter)](
                    const std::string& id) { return typed(id) && own(id); }};
  std::smatch numbers;
  const bool well_formed = std::regex_match(shard, numbers, std::regex(R"((\d{1,4})/(\d{1,4}))"));
  if (well_formed) {
    selection.shard = std::stoi(numbers[1]);
    selection.shards = std::stoi(numbers[2]);
  }
  if (!well_formed || selection.shard < 1 || selection.shard > selection.shards) {
    throw InputError("--shard takes I/N with I from 1 to N, as in 2/4; got '{}'", shard);
  }
  return selection;
}

fs::path search_record_path(const std::string& out, const std::string& stem,
                            const TargetSet& target_set, const std::string& input) {
  auto path = out.empty() ? new_record_path(stem) : fs::path(out);
  auto inputs = inputs_of(target_set);
  inputs.emplace_back(input);
  check_output(path, Output::record, inputs, nearest_baselines());
  return path;
}

ProgressSink sink_for(Progress& progress) {
  return {.say = [&](const auto& line) { progress.say(line); },
          .show = [&](const auto& stage, const auto& detail) { progress.show(stage, detail); }};
}

std::string program_name() {
  const auto launcher = variable("TRAINBENCH_LAUNCHER");
  return launcher.empty() ? "bench" : launcher;
}

}  // namespace trainbench::inline cli
