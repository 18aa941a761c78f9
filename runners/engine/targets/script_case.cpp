#include "runners/engine/targets/script_case.hpp"

#include <algorithm>
#include <regex>

#include "runners/system/files/digest.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t longest_name = 72;

// Run from a subfolder, a script has the name that it has from the project's folder.
void name_files_from(const fs::path& project, Argv& words) {
  for (auto& word : words) {
    std::error_code no_file;
    if (!fs::exists(word, no_file)) continue;
    const auto path = fs::absolute(word).lexically_normal();
    if (is_inside(path, project)) word = path.lexically_relative(project);
  }
}

}  // namespace

std::string ScriptCase::id() const {
  auto id = "script/command=" + name;
  for (const auto& [axis, value] : parts) id += fmt::format("/{}={}", axis, value);
  return id;
}

std::string text_of_name(Argv words, const fs::path& project) {
  if (!project.empty()) name_files_from(project, words);
  auto name = fmt::format("{}", fmt::join(after_python(words), words.cend(), " "));
  // The same script has the same name wherever its checkout is.
  for (const auto& here : {fs::current_path().string() + "/", std::string("./")}) {
    for (std::size_t at = 0; (at = name.find(here)) != std::string::npos;)
      name.erase(at, here.size());
  }
  return abbreviate_home(name);
}

std::string plain_name(const std::string& text) { return unredacted_name(redacted(text)); }

std::string unredacted_name(const std::string& text) {
  auto plain = std::regex_replace(text, std::regex(R"(^[^\w-]+|[^\w.-]+)"), "_");
  const bool lossy = std::ranges::any_of(text, [](unsigned char c) { return c > '~'; });
  if (plain.size() <= longest_name && !lossy && !plain.empty()) return plain;
  return fmt::format("{}_{:.8}", plain.substr(plain.size() - std::min(plain.size(), longest_name)),
                     digest(text));
}

Argv::const_iterator after_python(const Argv& words) {
  const auto python = std::ranges::find_if(
      words, [](const auto& word) { return is_named(word, R"(python[\d.]*)"); });
  return python == words.end() ? words.begin() : python + 1;
}

bool is_named(const std::string& word, const char* pattern) {
  return std::regex_match(fs::path(word).filename().string(), std::regex(pattern));
}

}  // namespace trainbench::inline engine
