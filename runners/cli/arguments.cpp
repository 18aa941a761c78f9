#include "runners/cli/arguments.hpp"

#include "runners/cli/completion.hpp"
#include "runners/cli/help.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/registry.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/spelling.hpp"

namespace trainbench::inline cli {
namespace {

// The project file is read only for a command that needs it, so a fault there stops nothing else.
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
    if (arguments[0] == "--as-adapter") return adapter_main(words);
    if (arguments[0] == "--as-deputy") return node_agent_main(words);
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
  Registry registry{.app = app, .arguments = arguments};
  for (const auto add :
       {register_init, register_run, register_list, register_baseline, register_accept,
        register_explain, register_bisect, register_tune, register_nightly, register_calibrate,
        register_compare, register_history, register_report, register_export, register_merge,
        register_doctor, register_completion})
    add(registry);

  if (arguments.size() > 1 && arguments[0] == "--as-completer")
    return completer_main(app, {arguments.begin() + 1, arguments.end()});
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
  for (const auto& [command, action] : registry.actions) {
    if (!command->parsed()) continue;
    use_projects_baselines(*command);
    return action();
  }
  fmt::print(stderr, "{}", app.help());
  return static_cast<int>(Exit::bad_input);
}

}  // namespace trainbench::inline cli
