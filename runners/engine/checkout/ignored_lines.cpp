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

std::set<std::string> telling_lines_of(const std::string& text) {
  std::set<std::string> lines;
  for (auto& line : lines_of(text)) {
    boost::trim(line);
    if (line.size() >= shortest_line) lines.insert(std::move(line));
  }
  return lines;
}

std::string text_if_readable(const fs::path& file) {
  return access(file.c_str(), R_OK) == 0 ? text_if_there(file) : "";
}

// A launch's writes are thrown away, so one look at the repository serves a whole command.
struct IgnoredFiles {
  std::set<fs::path> paths;
  std::set<std::string> lines;

  IgnoredFiles() {
    const fs::path root = first_line(git(".", {"rev-parse", "--show-toplevel"}));
    if (root.empty()) return;
    for (const auto& name : ignored_paths(root)) {
      const auto& path = *paths.insert(root / name).first;
      read(path);
      std::error_code no_folder;
      if (!fs::is_directory(path, no_folder) || is_environment(path)) continue;
      int seen = 0;
      for (const auto& entry : fs::directory_iterator(path, no_folder)) {
        if (++seen > most_files_in_a_folder) break;
        read(entry);
      }
    }
  }

  void read(const fs::path& file) {
    if (!may_hold_settings(file)) return;
    const auto text = text_if_readable(file);
    remember_secrets_in(text);
    lines.merge(telling_lines_of(text));
  }

  [[nodiscard]] bool hold(fs::path file) const {
    while (file.has_relative_path() && !paths.contains(file)) file = file.parent_path();
    return file.has_relative_path();
  }
};

}  // namespace

IgnoredLines::IgnoredLines(const std::set<fs::path>& loaded) {
  static const IgnoredFiles ignored;
  lines_ = ignored.lines;
  if (ignored.paths.empty()) return;
  // A line that the job's committed code has too, such as `loss.backward()`, is no secret.
  for (const auto& file : loaded) {
    if (file.extension() != ".py" || site_of(file)) continue;
    const auto text = text_if_readable(file);
    const bool is_ignored = ignored.hold(resolved(file));
    if (is_ignored) remember_secrets_in(text);
    (is_ignored ? lines_ : public_lines_).merge(telling_lines_of(text));
  }
  for (const auto& line : public_lines_) lines_.erase(line);
}

bool IgnoredLines::are_quoted_by(const std::string& text) const {
  const auto trimmed = boost::trim_copy(text);
  if (trimmed.size() < shortest_line || public_lines_.contains(trimmed)) return false;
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
