#include "runners/engine/checkout/changed_files.hpp"

#include <algorithm>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

using Index = std::map<fs::path, std::string>;  // The value is a file's mode and hash.

// The two indexes are compared here, because `git diff` in a partial clone would fetch the old
// files into the user's repository.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the submodules are nested
void read_index(const fs::path& root, const fs::path& repository, Index& index, bool with_edits) {
  for (const auto& line : git(root / repository, {"ls-files", "--stage"}).lines) {
    const auto path = repository / line.substr(line.find('\t') + 1);  // MODE HASH STAGE\tPATH
    if (!line.starts_with("160000 ")) {
      index[path] = line.substr(0, line.find('\t'));
    } else if (fs::exists(root / path / ".git")) {
      read_index(root, path, index, with_edits);
    }
  }
  if (!with_edits) return;
  for (const auto& line : git(root / repository, {"ls-files", "--modified"}).lines) {
    if (const auto found = index.find(repository / line); found != index.end())
      found->second = "edited";
  }
}

}  // namespace

bool is_compiled_source(const fs::path& file) {
  static const std::set<fs::path> endings{".c",  ".cc",  ".cpp", ".cxx", ".cu",   ".hip",
                                          ".h",  ".hh",  ".hpp", ".cuh", ".pyx",  ".pxd",
                                          ".rs", ".f90", ".go",  ".mk",  ".cmake"};
  return endings.contains(file.extension());
}

fs::path ChangedFiles::compiled_source() const {
  static const std::set<fs::path> recipes{"Makefile",   "CMakeLists.txt", "meson.build",
                                          "Cargo.toml", "Cargo.lock",     "go.mod"};
  const auto found = std::ranges::find_if(changed, [](const fs::path& file) {
    return is_compiled_source(file) || recipes.contains(file.filename());
  });
  return found == changed.end() ? fs::path() : *found;
}

ChangedFiles changed_files(const fs::path& root, const fs::path& checkout) {
  Index head;
  Index then;
  read_index(root, {}, head, true);
  read_index(checkout, {}, then, false);
  ChangedFiles files;
  for (const auto& [path, entry] : then) {
    files.modes[path] = entry.substr(0, entry.find(' '));
    if (const auto now = head.extract(path); !now || now.mapped() != entry)
      files.changed.insert(path);
  }
  for (const auto& [path, entry] : head) files.changed.insert(path);
  return files;
}

}  // namespace trainbench::inline engine
