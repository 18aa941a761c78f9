#include "runners/engine/targets/script.hpp"

#include <unistd.h>

#include <algorithm>
#include <regex>

#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/checkout/local_files.hpp"
#include "runners/engine/targets/script_variables.hpp"
#include "runners/engine/targets/uploads.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

void put_in_sandbox(Command& command, std::optional<Sandbox> sandbox, const BaseCode& base = {}) {
  if (!sandbox) return;
  sandbox->linked_folders = base.linked_folders;
  sandbox->start = resolved("." / command.folder);
  sandbox->real_start = fs::current_path();
  sandbox->substitutes = base.substitutes;
  sandbox->enclose(command);
  AgentConfig{.bytecode_folder = bytecode_folder()}.add_to(command.env);
}

void check_starts_every_node(const Argv& words, std::string_view what) {
  const auto command = without_variables(words);
  const auto text = fmt::format("{} ", fmt::join(command, " "));
  const std::regex one_node(
      R"(^\S*(torchrun|python[\d.]* -m torch\.distributed\.\w+|accelerate launch) ((?!\.py ).)*)"
      R"(--(nnodes|num[-_]machines)[ =]([2-9]|\d\d))");
  if (!std::regex_search(text.substr(0, 2000), one_node)) return;
  throw InputError(
      "{} has to start every node of a job, and this starts one of several; put srun before it, or "
      "give a shell script that starts them all",
      what);
}

}  // namespace

void check_can_be_hooked(const Argv& words, std::string_view what) {
  if (words.front().ends_with(".py") && access(words.front().c_str(), X_OK) != 0) {
    throw InputError("{} takes a whole command, such as 'python {}'", what, words.front());
  }
  check_starts_every_node(words, what);
  for (auto flag = after_python(words);
       flag != words.end() && flag->starts_with('-') && *flag != "-m"; ++flag) {
    if (!is_named(*flag, "-[a-zA-Z]*[IES][a-zA-Z]*")) continue;
    throw InputError(
        "{} loads its hook through PYTHONPATH, which python {} ignores; leave that flag out", what,
        *flag);
  }
}

void check_step(const std::string& step) {
  if (std::regex_match(step, std::regex(R"(optimizer|backward|model|loader|jit|[\w.-]+:[\w.]+)")))
    return;
  throw InputError(
      "--step takes optimizer, backward, model, loader, jit or MODULE:FUNCTION, as in "
      "train:update; "
      "got '{}'",
      step);
}

void pin_step(Program& program, const Handshake& handshake) {
  AgentConfig{.step = handshake.step, .step_name = handshake.step_name}.add_to(program.command.env);
}

void ScriptOptions::set_variables(Command& command) const {
  auto& variables = command.env;
  variables["TRAINBENCH"] = "1";
  AgentConfig{.allowed_writes = fmt::format("{}", fmt::join(allowed_writes, "\n"))}.add_to(
      variables);
  if (!allow_uploads) AgentConfig{.uploads_log = upload_log()}.add_to(variables);
  if (threads > 0) variables["OMP_NUM_THREADS"] = std::to_string(threads);
}

std::string ScriptOptions::fate_of_writes() const {
  return fmt::format("{}, and Python's uploads are {}.",
                     sandbox ? "Its changes to files are thrown away" : "It may change any file",
                     allow_uploads ? "sent" : "withheld");
}

Script::Script(ScriptLine line, ScriptOptions options)
    : Target(current_repository()), line_(std::move(line)), options_(std::move(options)) {}

Command Script::command() const {
  Command command{.argv = line_.argv};
  AgentConfig{.step = options_.step}.add_to(command.env);
  put_in_sandbox(command, options_.sandbox);
  return command;
}

Program Script::hooked(Command command, const Setup& setup, Seconds timeout) const {
  auto title = command_text(with_values_hashed(command.argv));
  const auto python = python_api_folder();
  auto& variables = command.env;
  options_.set_variables(command);
  put_on_python_path(command, python / "hook");
  variables["PYTHONUNBUFFERED"] = "1";
  AgentConfig{.script = line_.called.name,
              .timeout = std::to_string(timeout.count()),
              .node_agent = programs_folder() / "bench"}
      .add_to(variables);
  const auto step = AgentConfig::read(variables).step.value_or("");
  if (variable("PYTHONHASHSEED").empty()) variables["PYTHONHASHSEED"] = "0";  // It fixes set order.
  if (variable("WANDB_MODE").empty()) variables["WANDB_MODE"] = "disabled";
  const auto before_the_script = after_python(command.argv) - command.argv.cbegin();
  keep_on_python_path(std::span(command.argv).first(static_cast<std::size_t>(before_the_script)),
                      fmt::format("{0}/hook:{0}", python.string()));
  return {.command = std::move(command),
          .setup = setup,
          .timeout = timeout,
          .traits = {
              .title = std::move(title),
              .noun = "the script",
              .launch_failure = "cannot be measured",
              .before_handshake =
                  step.empty()
                      ? "before it had taken a step that bench knows: an optimizer's, a backward "
                        "pass, a call of a model or of a jitted function, or a loader's batch. "
                        "Name a function with --step MODULE:FUNCTION"
                      : fmt::format("before it had taken a step of the kind that --step {} names",
                                    step),
              .after_handshake = "while it was training",
              .least_time_to_start = {},
              .sets_up_at_start = true,
              .may_have_ranks = true}};
}

Program Script::program(const Setup& setup, Seconds timeout) const {
  return hooked(command(), setup, timeout);
}

Side Script::open(Command command, const Setup& setup, Seconds timeout) const {
  return completed(probe_with_steady_allocator(hooked(std::move(command), setup, timeout)));
}

Side Script::completed(Side side) const {
  pin_step(side.program, side.handshake);
  for (const auto& [axis, value] : line_.called.parts)
    side.handshake.suites.at(0).axes.push_back({.name = axis, .choices = {value}});
  return side;
}

Side Script::open_with(const AgentConfig& config, const Setup& setup, Seconds timeout) const {
  auto varied = command();
  config.add_to(varied.env);
  return completed(probe(hooked(std::move(varied), setup, timeout)));
}

// Nothing is kept, because a copy of the script's one file would import the head's modules.
Side Script::open_and_keep(const Setup& setup, Seconds timeout) const {
  return open(command(), setup, timeout);
}

Side Script::open_kept(const Origin&, const Side&) const {
  throw InputError("a script replays only from its commit");
}

BaseCode Script::base_code(const std::string& commit) const {
  auto base = prepare_base_code({.repository = repository().value(),
                                 .commit = commit,
                                 .head = command(),
                                 .options = options_.base,
                                 .filling = line_.filling,
                                 .python = python()});
  AgentConfig{.step = base.step.value_or(options_.step),
              .head_root = base.tree.root,
              .base_root = base.tree.checkout}
      .add_to(base.command.env);
  put_in_sandbox(base.command, options_.sandbox, base);
  return base;
}

// A script that ends with no traceback, or that complains of a flag, was given the wrong command.
bool Script::is_a_crash(const std::string& failure) const {
  const auto traceback = failure.rfind("File \"");
  if (traceback == std::string::npos) return false;
  return std::none_of(after_python(line_.argv), line_.argv.end(), [&](const std::string& word) {
    return word.starts_with("--") &&
           failure.find(word.substr(0, word.find('=')), traceback) != std::string::npos;
  });
}

bool Script::may_share(const fs::path& file) const {
  return is_local_module(file, repository().value().root);
}

void Script::narrow(Selection& selection) const {
  selection.suites = {"script"};
  selection.axes.clear();
  selection.filter = [own = id(), wanted = selection.filter](const std::string& id) {
    return id == own && wanted(id);
  };
}

Argv Script::selecting(const CaseKey&) const { return line_.selecting; }

std::optional<std::string> Script::migrated_id(const std::string& id, const Origin& origin) const {
  if (id == line_.id_with_secrets && id != this->id()) return this->id();
  return id == line_.former_id && sets_the_same(origin.command, line_.argv)
             ? std::optional(this->id())
             : std::nullopt;
}

std::string Script::announcement() const {
  return "The script will be launched several times, with TRAINBENCH=1, and may be ended early. " +
         fate_of_writes();
}

}  // namespace trainbench::inline engine
