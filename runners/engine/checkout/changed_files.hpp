// Finds how the head's files, committed or not, differ from those of an old checkout.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace trainbench::inline engine {

// Every path is relative to the root, and those in submodules are included.
struct ChangedFiles {
  std::set<std::filesystem::path> changed;  // These were edited, added or deleted.
  // Git gives each old file one of these modes.
  std::map<std::filesystem::path, std::string> modes;

  // Returns a changed source or build file of a compiled language, or an empty path.
  [[nodiscard]] std::filesystem::path compiled_source() const;
};

bool is_compiled_source(const std::filesystem::path& file);

ChangedFiles changed_files(const std::filesystem::path& root,
                           const std::filesystem::path& checkout);

}  // namespace trainbench::inline engine
