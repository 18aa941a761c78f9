#include "runners/cli/recorded.hpp"

#include <functional>

#include "runners/cli/flags.hpp"
#include "runners/cli/project/project.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/engine/targets/script_variables.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;
namespace {

Argv with_values(Argv arguments, const Argv& flags,
                 const std::function<std::string(const std::string&)>& changed) {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    auto& word = arguments[i];
    for (const auto& flag : flags) {
      if (arguments[i - 1] == flag) word = changed(word);
      if (word.starts_with(flag + '='))
        word = fmt::format("{}={}", flag, changed(word.substr(flag.size() + 1)));
    }
  }
  return arguments;
}

RunOptions parsed(const Argv& arguments, const std::string& name) {
  NightlyOptions night{.run = {.arguments = arguments, .gate = {.baselines = usual_baselines()}}};
  CLI::App app;
  app.option_defaults()->take_last();
  arguments.front() == "run" ? add_run_options(app, night.run) : add_nightly_options(app, night);
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));
  } catch (const CLI::ParseError& error) {
    throw InputError("the arguments in {} cannot be used: {}", name, error.what());
  }
  return night.run;
}

}  // namespace

Argv without_secrets(Argv arguments) {
  arguments = with_values(std::move(arguments),
                          {"--script", "--against-script", "--command", "--against-command"},
                          with_values_hidden);
  return with_values(std::move(arguments),
                     {"--worker", "--against-worker", "--build", "--environment"},
                     with_secrets_hidden);
}

Argv with_paths_moved(Argv arguments, const fs::path& from, const fs::path& to) {
  const auto moved = [&](const std::string& path) -> std::string {
    if (from == to || path.empty() || path.starts_with('-') || path.starts_with('/')) return path;
    return (from / path).lexically_normal().lexically_proximate(to);
  };
  return with_values(std::move(arguments),
                     {"--baseline", "--baselines", "--data", "--allow-writes"}, moved);
}

RunOptions recorded_options(const Record& record, const std::string& name) {
  const auto run = record.run.value_or(RunPlan{});
  auto arguments = run.arguments.empty() ? run.shard_arguments : run.arguments;
  if (arguments.empty() || (arguments.front() != "run" && arguments.front() != "nightly"))
    throw InputError("{} was not written by `bench run`, so what it measured cannot be run again",
                     name);
  std::ranges::transform(arguments, arguments.begin(), expand_home);
  auto options = parsed(arguments, name);
  if (names_what_to_measure(options)) return options;
  return parsed(with_paths_moved(arguments, project_folder(), starting_folder()), name);
}

}  // namespace trainbench::inline cli
