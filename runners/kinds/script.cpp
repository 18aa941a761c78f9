#include "runners/kinds/script.hpp"

#include <unistd.h>

#include <algorithm>
#include <regex>

#include "runners/kinds/rebuild.hpp"
#include "runners/kinds/script_variables.hpp"
#include "runners/text/error.hpp"
#include "runners/text/shell.hpp"
#include "runners/versions/installation.hpp"
#include "runners/versions/local_files.hpp"

namespace trainbench {
namespace fs = std::filesystem;
namespace {

void enclose(Command& command, std::optional<Protection> protection,
             std::vector<fs::path> grafts = {}) {
  if (!protection) return;
  protection->grafts = std::move(grafts);
  command.enclosure = [chosen = std::move(*protection)] { return chosen.enclosure(); };
  command.variables["TRAINBENCH_BYTECODE"] = bytecode_folder();
}

void check_starts_every_node(const Words& words, std::string_view what) {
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

void check_can_be_hooked(const Words& words, std::string_view what) {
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

void pin_step(Program& program, const Greeting& greeting) {
  program.command.variables["TRAINBENCH_STEP"] = greeting.step;
  program.command.variables["TRAINBENCH_STEP_NAME"] = greeting.step_name;
}

Script::Script(ScriptLine line, ScriptOptions options)
    : Kind(repository_at(fs::current_path())),
      line_(std::move(line)),
      options_(std::move(options)) {}

Command Script::command() const {
  Command command{.words = line_.words};
  enclose(command, options_.protection);
  return command;
}

Program Script::hooked(Command command, const Setup& setup, Seconds timeout) const {
  auto title = command_text(with_values_hashed(command.words));
  const auto python = python_api_folder();
  auto& variables = command.variables;
  variables["PYTHONPATH"] = python_path_with(python / "hook");
  variables["PYTHONUNBUFFERED"] = "1";
  variables["TRAINBENCH"] = "1";
  variables["TRAINBENCH_SCRIPT"] = line_.called.name;
  variables["TRAINBENCH_STEP"] = options_.step;
  variables["TRAINBENCH_TIMEOUT"] = std::to_string(timeout.count());
  variables["TRAINBENCH_DEPUTY"] = programs_folder() / "bench";
  variables["TRAINBENCH_WRITES"] = fmt::format("{}", fmt::join(options_.allowed_writes, "\n"));
  if (variable("PYTHONHASHSEED").empty()) variables["PYTHONHASHSEED"] = "0";  // the order of a set
  if (variable("WANDB_MODE").empty()) variables["WANDB_MODE"] = "disabled";
  if (options_.threads > 0) variables["OMP_NUM_THREADS"] = std::to_string(options_.threads);
  const auto before_the_script = after_python(command.words) - command.words.cbegin();
  keep_on_python_path(std::span(command.words).first(static_cast<std::size_t>(before_the_script)),
                      fmt::format("{0}/hook:{0}", python.string()));
  return {.command = std::move(command),
          .setup = setup,
          .timeout = timeout,
          .manner = {
              .title = std::move(title),
              .noun = "the script",
              .unfit = "cannot be measured",
              .before_greeting =
                  options_.step.empty()
                      ? "before it had taken a step that bench knows: an optimizer's, a backward "
                        "pass, a call of a model or of a jitted function, or a loader's batch. "
                        "Name a function with --step MODULE:FUNCTION"
                      : fmt::format("before it had taken a step of the kind that --step {} names",
                                    options_.step),
              .after_greeting = "while it was training",
              .least_time_to_start = {},
              .sets_up_at_start = true,
              .may_have_ranks = true}};
}

Program Script::program(const Setup& setup, Seconds timeout) const {
  return hooked(command(), setup, timeout);
}

Side Script::open(Command command, const Setup& setup, Seconds timeout) const {
  return completed(survey_with_steady_allocator(hooked(std::move(command), setup, timeout)));
}

Side Script::completed(Side side) const {
  pin_step(side.program, side.greeting);
  for (const auto& [axis, value] : line_.called.parts)
    side.greeting.suites.at(0).axes.push_back({.name = axis, .choices = {value}});
  return side;
}

Side Script::open_with(const Settings& variables, const Setup& setup, Seconds timeout) const {
  auto varied = command();
  varied.variables.insert(variables.begin(), variables.end());
  return completed(survey(hooked(std::move(varied), setup, timeout)));
}

// A copy of its one file would import today's modules.
Side Script::open_and_keep(const Setup& setup, Seconds timeout) const {
  return open(command(), setup, timeout);
}

Side Script::open_kept(const Origin&, const Side&) const {
  throw InputError("a script replays only from its commit");
}

Command Script::command_in(const fs::path& checkout, const std::string& commit) const {
  const auto& root = repository().value().root;
  LocalFiles local(root, checkout);
  const Relocation relocation{.root = root, .checkout = checkout};
  const auto [then, build] = as_it_was({command(), options_.build}, options_.former, line_.filling,
                                       repository().value(), checkout);
  if (!build.empty()) local.unlink_all();
  auto old = relocation.moved(then, build, commit);
  old.variables["TRAINBENCH_TODAY_ROOT"] = root;
  old.variables["TRAINBENCH_OLD_ROOT"] = checkout;
  local.link_ignored();
  for (auto& word : old.words) share_untracked(word, old.folder, checkout, local);
  enclose(old, options_.protection, local.folders());
  return old;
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

Words Script::selecting(const CaseKey&) const { return line_.selecting; }

std::optional<std::string> Script::heir_of(const std::string& id, const Origin& origin) const {
  return id == line_.former_id && sets_the_same(origin.command, line_.words)
             ? std::optional(this->id())
             : std::nullopt;
}

std::string Script::fate_of_writes() const {
  return options_.protection ? "Its changes to files are thrown away." : "It may change any file.";
}

std::string Script::announcement() const {
  return "The script will be launched several times, with TRAINBENCH=1, and ended early. " +
         fate_of_writes();
}

}  // namespace trainbench
