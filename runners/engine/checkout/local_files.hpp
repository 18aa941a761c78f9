// An old checkout needs files that git does not hold: data, local settings and environments. Each
// is linked to the head's copy, so both sides read the same.
#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "runners/engine/checkout/changed_files.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline engine {

// Lists which of the head's files an old checkout gets. Every path is relative to the root.
struct SharingPlan {
  std::vector<std::filesystem::path> ignored;
  // These ignored programs may be built from a source that has changed, so they are kept back.
  std::set<std::filesystem::path> programs;
  // Each of these mixes much ignored data with tracked files that have not changed. Opening a file
  // through a link of its own is slower, which would favour the head, so the folder is linked.
  std::set<std::filesystem::path> data_folders;
};

// With a build, the checkout makes its own programs and may write into any of its folders.
SharingPlan plan_sharing(const std::filesystem::path& root, const ChangedFiles& files,
                         bool has_a_build);

class LocalFiles {
 public:
  // Locks the checkout for as long as it lives.
  LocalFiles(std::filesystem::path root, std::filesystem::path checkout, SharingPlan plan);

  // A build has to make its own files, and not find the head's in their place.
  void unlink_all();
  // Links whatever git ignores, except for compiled code, and whatever lies beside the project.
  void link_ignored();
  // Links the first part of this path, which is relative to the root, that the checkout lacks.
  void link(const std::filesystem::path& path);

  // These links stand where the head's checkout has a plain folder of data.
  [[nodiscard]] std::vector<std::filesystem::path> folders() const;
  // The head has these, no commit does, and the base was not given them.
  [[nodiscard]] std::vector<std::filesystem::path> withheld() const;

 private:
  void add_link(const std::filesystem::path& path);
  void link_neighbours();
  [[nodiscard]] std::filesystem::path list_file() const {
    return checkout_.parent_path() / ".links";
  }

  std::filesystem::path root_;
  std::filesystem::path checkout_;
  SharingPlan plan_;
  Descriptor lock_;
  std::set<std::filesystem::path> links_;
};

// Returns paths from the root, with a wholly ignored folder in place of its files.
std::vector<std::filesystem::path> ignored_paths(const std::filesystem::path& root);

// Returns whether git ignores this Python file, so that no commit has its own version of it.
bool is_local_module(const std::filesystem::path& file, const std::filesystem::path& root);

bool is_environment(const std::filesystem::path& folder);

}  // namespace trainbench::inline engine
