#include "runners/system/process/command.hpp"

#include <wordexp.h>

#include <optional>

#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

struct Setting {
  std::size_t word = 0;
  bool unsets = false;
};

// Finds the last word by which an `env` sets or unsets a variable. An `env` may follow a launcher,
// but after Python it is one of the script's arguments.
std::optional<Setting> last_setting_of(const std::string& name,
                                       const std::vector<std::string>& words) {
  std::optional<Setting> last;
  bool for_env = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto& word = words[i];
    if (for_env && (word == "-u" || word == "--unset") && i + 1 < words.size()) {
      if (words[++i] == name) last = {.word = i, .unsets = true};
    } else if (for_env && (word == "-C" || word == "--chdir")) {
      ++i;
    } else if (for_env && (word == "-u" + name || word == "--unset=" + name)) {
      last = {.word = i, .unsets = true};
    } else if (for_env && (word.starts_with('-') || word.find('=') != std::string::npos)) {
      if (word.starts_with(name + '=')) last = {.word = i};
    } else {
      const auto program = fs::path(word).filename().string();
      if (program.starts_with("python")) break;
      for_env = program == "env";
    }
  }
  return last;
}

}  // namespace

Command parse_command(const std::string& text, std::string_view what) {
  wordexp_t parsed{};
  Command command;
  if (wordexp(text.c_str(), &parsed, WRDE_NOCMD) == 0) {
    command.argv.assign(parsed.we_wordv, parsed.we_wordv + parsed.we_wordc);
    wordfree(&parsed);
  }
  if (command.argv.empty()) {
    throw InputError(
        "{} takes one command with its arguments, with no pipes, redirections or "
        "open quotes; got '{}'. Put anything more in a script",
        what, text);
  }
  remember_secrets_in(command.argv);
  const auto& first = command.argv.front();
  if (first.find('=') < first.find('/')) command.argv.insert(command.argv.begin(), "env");
  return command;
}

std::string variable_in(const Command& command, const std::string& name) {
  if (const auto setting = last_setting_of(name, command.argv))
    return setting->unsets ? "" : command.argv[setting->word].substr(name.size() + 1);
  const auto own = command.env.find(name);
  return own == command.env.end() ? variable(name.c_str()) : own->second;
}

void override_variable(Command& command, const std::string& name, const std::string& value) {
  command.env[name] = value;
  if (const auto setting = last_setting_of(name, command.argv); setting && !setting->unsets)
    command.argv[setting->word] = name + '=' + value;
}

void keep_on_python_path(std::span<std::string> words, const std::string& folders) {
  constexpr std::string_view setting = "PYTHONPATH=";
  for (auto& word : words) {
    if (word.starts_with(setting)) word.insert(setting.size(), folders + ':');
  }
}

void put_on_python_path(Command& command, const std::string& folders) {
  const auto own = command.env.find("PYTHONPATH");
  const auto rest = own == command.env.end() ? variable("PYTHONPATH") : own->second;
  command.env["PYTHONPATH"] = folders + (rest.empty() ? "" : ":" + rest);
}

std::vector<fs::path> files_named_by(const Command& command) {
  std::vector<fs::path> files;
  for (const auto& word : command.argv) {
    for (const auto& name : {word, word.substr(word.find('=') + 1)}) {
      std::error_code no_file;
      const auto path = fs::canonical(command.folder / name, no_file);
      if (!fs::is_regular_file(path, no_file)) continue;
      files.push_back(path);
      break;
    }
  }
  return files;
}

}  // namespace trainbench::inline sys
