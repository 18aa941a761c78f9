// The files as one launch sees them: the real ones, and its own changes laid over them.
//
// A path is `seen` as the launch names it, with links resolved, and `real` where its bytes are.
// What the launch makes lies in its store. An original that it renames stays where it is, so
// rotating a large checkpoint copies nothing. Failures are thrown as std::system_error.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runners/system/sandbox/caches.hpp"
#include "runners/system/sandbox/checkpoint_stores.hpp"
#include "runners/system/sandbox/dirty_table.hpp"
#include "runners/system/sandbox/sandbox.hpp"
#include "runners/system/sandbox/store.hpp"

namespace trainbench::inline sys {

[[noreturn]] void fail_with(int error);

struct Place {
  std::string seen;
  std::string real;       // It is empty if the launch has removed the file.
  bool diverted = false;  // The kernel would not find `real` under the name that was given.
  struct stat status{};

  [[nodiscard]] bool exists() const { return status.st_mode != 0; }
  [[nodiscard]] bool is_folder() const { return S_ISDIR(status.st_mode); }
};

struct FolderEntry {
  std::string name;
  std::uint64_t inode = 0;
  unsigned char type = 0;  // The values are those of dirent::d_type.
};

class PrivateView {
 public:
  PrivateView(const Store& store, const Sandbox& sandbox, const Caches& caches, DirtyTable dirty);

  // `start` is the real folder that a relative path begins in. The last part need not exist.
  [[nodiscard]] Place find(pid_t thread, const std::string& start, const std::string& path,
                           bool follow) const;
  [[nodiscard]] std::string seen_as(const std::string& real) const;
  // Returns whether the launch may change this file in place: its own, an allowed one, a cache's
  // lock, or a device.
  [[nodiscard]] bool is_writable(const std::string& real) const;

  [[nodiscard]] std::optional<timespec> changed_at(const std::string& seen_folder) const;
  [[nodiscard]] std::vector<FolderEntry> list(const std::string& seen_folder) const;

  // These five leave `place.real` writable.
  void prepare_create(Place& place, mode_t type);
  void prepare_socket(Place& place);  // A socket's path must be short.
  void prepare_file(Place& place);    // The launch is about to create the file and write to it.
  void prepare_link(const Place& from, Place& to);
  void copy_up(Place& place, bool with_contents);

  void remove(const Place& place);
  void rename(const Place& from, Place to);

  [[nodiscard]] const Store& store() const { return store_; }
  [[nodiscard]] const DirtyTable& dirty() const { return dirty_; }

 private:
  using Paths = std::map<std::string, std::string>;

  [[nodiscard]] std::string real_of(const std::string& seen) const;
  [[nodiscard]] bool is_shared(const std::string& path) const;
  [[nodiscard]] bool is_own(const std::string& real) const;
  [[nodiscard]] bool may_keep(const std::string& seen, mode_t type) const;
  [[nodiscard]] bool may_keep_as(const Place& from, const std::string& seen) const;
  void check_folder_of(const Place& place) const;
  std::filesystem::path checkpoint_store_for(const Place& place);
  void move_into(Place& place, const std::filesystem::path& folder);
  void move_into_store(Place& place, bool in_memory);
  void record(const std::string& seen, const std::string& real);
  void move_added(const std::string& from, const std::string& to);
  Paths take_changes_inside(const std::string& seen_folder);

  const Store& store_;
  CheckpointStores checkpoints_;
  std::filesystem::path project_;  // Only a script's launch has one.
  std::vector<std::string> shared_;
  const Caches& caches_;
  std::set<std::string> added_;  // The launch has really made these, in caches.
  DirtyTable dirty_;
  // Maps seen paths to real ones. A folder's contents follow it, unless they have entries too.
  Paths changes_;
  Paths seen_as_;  // Maps real paths back to seen ones.
  Paths links_;    // These are the entries of `seen_as_` that linked folders began with.
  std::map<std::string, timespec> changed_folders_;
  std::uint64_t names_given_ = 0;
};

}  // namespace trainbench::inline sys
