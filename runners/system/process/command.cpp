#include "runners/system/process/command.hpp"

#include <wordexp.h>

#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;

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
