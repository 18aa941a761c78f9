#include "runners/cli/completion.hpp"

#include <boost/algorithm/string.hpp>

#include "runners/cli/project/project.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/checkout/git.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline cli {
namespace {

const std::map<std::string, std::string> shell_scripts{{"bash", R"sh(_bench() {
  mapfile -t COMPREPLY < <(bench --as-completer "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _bench bench
)sh"},
                                                       {"zsh", R"sh(_bench() {
  local -a found
  found=(${(f)"$(bench --as-completer "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -- $found; else _files; fi
}
compdef _bench bench
)sh"},
                                                       {"fish", R"sh(function __bench_choices
    set -l typed (commandline -opc)
    set -l current (commandline -ct)
    bench --as-completer $typed[2..] "$current" 2>/dev/null
end
complete -c bench -n '__bench_choices | string length -q' -f -a '(__bench_choices)'
)sh"}};

// A value's name in the help lists its choices, as in svg|png, unless it is in capitals.
std::vector<std::string> values_for(const CLI::Option& option) {
  std::vector<std::string> values;
  if (option.check_lname("job")) {
    for (const auto& job : find_project().value_or(Project{}).jobs) values.push_back(job.name);
    return values;
  }
  if (option.get_type_name().ends_with("REV")) {
    return git(std::filesystem::current_path(), {"for-each-ref", "--format=%(refname:short)",
                                                 "refs/heads", "refs/tags", "refs/remotes"})
        .lines;
  }
  if (option.check_lname("lever")) {
    for (const auto& file :
         std::filesystem::directory_iterator(python_api_folder() / "trainbench/levers")) {
      if (const std::string stem = file.path().stem(); !stem.starts_with('_'))
        values.push_back(stem);
    }
    return values;
  }
  const auto name = option.get_type_name();
  boost::split(values, name.substr(0, name.find_first_of(":[")), boost::is_any_of("|"));
  std::erase_if(values, [](const std::string& value) {
    return value.empty() || std::islower(value.front()) == 0;
  });
  return values;
}

std::vector<std::string> choices_after(const CLI::App& command, const std::string& before,
                                       const std::string& typed) {
  const auto* option = before.starts_with("--") ? command.get_option_no_throw(before) : nullptr;
  if (option != nullptr && option->get_items_expected_min() > 0) return values_for(*option);
  std::vector<std::string> choices;
  for (const auto* inner : command.get_subcommands({})) choices.push_back(inner->get_name());
  for (const auto* known : command.get_options()) {
    if (known->get_positional()) std::ranges::copy(values_for(*known), std::back_inserter(choices));
    if (!typed.starts_with('-')) continue;
    for (const auto& name : known->get_lnames()) choices.push_back("--" + name);
  }
  return choices;
}

}  // namespace

int completion_command(const std::string& shell) {
  fmt::print("{}", shell_scripts.at(shell));
  return 0;
}

int completer_main(const CLI::App& app, const std::vector<std::string>& words) {
  const auto* command = &app;
  for (auto word = words.begin(); word + 1 < words.end(); ++word) {
    const auto named =
        command->get_subcommands([&](const CLI::App* inner) { return inner->get_name() == *word; });
    if (!named.empty()) command = named.front();
  }
  for (const auto& choice :
       choices_after(*command, words.size() > 1 ? words.end()[-2] : "", words.back())) {
    if (choice.starts_with(words.back())) fmt::print("{}\n", choice);
  }
  return 0;
}

void register_completion(Registry& registry) {
  auto [app, shell] = registry.add<std::string>(
      "completion", "Print the script that completes these commands in a shell",
      completion_command);
  option(app, "shell", "bash|zsh|fish", shell, "Your shell")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""));
}

}  // namespace trainbench::inline cli
