#include "runners/engine/checkout/ignored_lines.hpp"

#include <unistd.h>

#include <algorithm>

#include <boost/algorithm/string.hpp>

#include "runners/engine/checkout/git.hpp"
#include "runners/engine/checkout/local_files.hpp"
#include "runners/engine/checkout/packages.hpp"
#include "runners/system/text/secrets.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// An ignored folder may hold a dataset of millions of files, and none of them holds settings.
constexpr int most_files_in_a_folder = 200;
constexpr std::uintmax_t largest_settings = 64 << 10;
// A shorter line, such as "else:", tells nothing and is part of many others.
constexpr std::size_t shortest_line = 8;

// Logs are left out, because an earlier one may hold the very error that has to be shown.
bool may_hold_settings(const fs::path& file) {
  static const std::set<fs::path> endings{".py",   ".env", ".json", ".yaml", ".yml",
                                          ".toml", ".ini", ".cfg",  ".conf", ".sh",
                                          ".pem",  ".key", ".txt",  ""};
  std::error_code gone;
  return (endings.contains(file.extension()) || file.filename().native().starts_with(".env")) &&
         !boost::icontains(file.stem().native(), "log") && fs::is_regular_file(file, gone) &&
         fs::file_size(file, gone) <= largest_settings;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  return boost::split(lines, text, boost::is_any_of("\n"));
}

}  // namespace

IgnoredLines::IgnoredLines(const std::set<fs::path>& loaded) {
  static const fs::path root = first_line(git(".", {"rev-parse", "--show-toplevel"}));
  if (root.empty()) return;
  static const auto ignored = ignored_paths(root);
  for (const auto& name : ignored) {
    const auto path = root / name;
    if (may_hold_settings(path)) read(path);
    if (is_environment(path)) continue;
    std::error_code no_folder;
    int seen = 0;
    for (const auto& entry : fs::directory_iterator(path, no_folder)) {
      if (++seen > most_files_in_a_folder) break;
      if (may_hold_settings(entry)) read(entry);
    }
    for (auto file = loaded.lower_bound(path); file != loaded.end() && is_inside(*file, path);
         ++file) {
      if (file->extension() == ".py" && !site_of(*file)) read(*file);
    }
  }
}

void IgnoredLines::read(const fs::path& file) {
  if (access(file.c_str(), R_OK) != 0) return;
  const auto text = text_if_there(file);
  remember_secrets_in(text);
  for (auto& line : lines_of(text)) {
    boost::trim(line);
    if (line.size() >= shortest_line) lines_.insert(std::move(line));
  }
}

bool IgnoredLines::are_quoted_by(const std::string& text) const {
  const auto trimmed = boost::trim_copy(text);
  if (trimmed.size() < shortest_line) return false;
  const auto next = lines_.lower_bound(trimmed);
  // A single short word, as from a list of classes, turns up in many messages by chance.
  const auto is_quoted = [&](const std::string& line) {
    return (line.size() >= 2 * shortest_line || line.find_first_of("=:") != std::string::npos) &&
           trimmed.find(line) != std::string::npos;
  };
  return (next != lines_.end() && next->starts_with(trimmed)) ||
         std::ranges::any_of(lines_, is_quoted);
}

std::string IgnoredLines::removed_from(const std::string& output) const {
  auto lines = lines_of(output);
  for (auto& line : lines) {
    if (are_quoted_by(line)) line = "(a line of a file that git ignores)";
  }
  return redacted(boost::join(lines, "\n"));
}

}  // namespace trainbench::inline engine
