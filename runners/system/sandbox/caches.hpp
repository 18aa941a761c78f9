// The caches in which a launch may keep what it downloads or compiles.
//
// People point a cache's variable at a scratch folder that also holds their checkpoints. So a
// cache is a folder together with the names that its own program gives to files there, and
// everything else in the folder is protected like any other file.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <regex>
#include <string>
#include <vector>

namespace trainbench::inline sys {

class Caches {
 public:
  // Returns the caches that this process's environment names. Their folders may not exist yet.
  static const Caches& named();

  // Returns whether a cache's program would create a file of this type and name.
  [[nodiscard]] bool may_add(const std::string& path, mode_t type) const;
  // Returns whether that program also changes or deletes this file, as it does locks and indexes.
  [[nodiscard]] bool may_change(const std::string& path) const;

  // A folder comes before those inside it.
  [[nodiscard]] std::vector<std::filesystem::path> folders() const;

 private:
  struct Cache {
    std::string folder;  // It ends in a slash.
    std::regex added;
    std::regex changed;
  };

  void add(const std::filesystem::path& folder, const char* added, const char* changed = "$^");

  std::vector<Cache> caches_;
};

}  // namespace trainbench::inline sys
