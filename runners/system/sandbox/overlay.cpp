// The sandbox backend that uses overlayfs, in a mount namespace of the launch's own.
//
// An overlay does not reach into mounts, and without privileges it cannot cover a folder that has
// any. So the launch gets a new root: a private skeleton of the folders that lead to mounts, with
// an overlay on every other folder.
//
// A mount cannot tell a cache's own files from others in its folder. So each cache has an overlay
// of its own, and the new files that belong to it are moved in once the launch has ended.
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "runners/system/sandbox/backends.hpp"
#include "runners/system/sandbox/caches.hpp"
#include "runners/system/sandbox/store.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

constexpr std::uintmax_t largest_copy = 1 << 20;

void check(long result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
}

void write_setting(const char* path, const std::string& text) {
  const Descriptor file(open(path, O_WRONLY | O_CLOEXEC));
  check(write_all(file.get(), text) ? 0 : -1, path);
}

// Returns whether the namespace has root's privileges.
bool enter_namespace() {
  if (unshare(CLONE_NEWNS) == 0) return true;
  const auto user = geteuid();
  const auto group = getegid();
  check(unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare");
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
  write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
  return false;
}

std::set<fs::path> folders_above_mounts() {
  std::set<fs::path> folders{"/"};
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "r"), endmntent);
  check(table ? 0 : -1, "/proc/self/mounts");
  while (const auto* entry = getmntent(table.get())) {
    for (auto above = fs::path(entry->mnt_dir).parent_path(); folders.insert(above).second;)
      above = above.parent_path();
  }
  return folders;
}

std::set<fs::path> named_sockets() {
  std::set<fs::path> sockets;
  std::ifstream table("/proc/net/unix");
  for (std::string line; std::getline(table, line);) {
    if (const auto name = line.find(" /"); name != std::string::npos)
      sockets.insert(line.substr(name + 1));
  }
  return sockets;
}

fs::path layer_of_cache(const Store& store, std::size_t number) {
  return store.on_disk() / fmt::format("cache-{}", number);
}

// A file arrives under its name complete or not at all, since other processes may be reading.
void keep_additions(const fs::path& upper, const fs::path& cache, const Caches& caches) {
  std::error_code failed;
  for (fs::recursive_directory_iterator entry(upper, failed), end; entry != end;
       entry.increment(failed)) {
    const auto path = cache / entry->path().lexically_relative(upper);
    struct stat status{};
    if (lstat(entry->path().c_str(), &status) != 0 || S_ISDIR(status.st_mode) ||
        !caches.may_add(path, status.st_mode) ||
        resolved(path.parent_path()) != path.parent_path() ||
        (fs::exists(fs::symlink_status(path, failed)) && !caches.may_change(path)))
      continue;
    fs::create_directories(path.parent_path(), failed);
    if (std::rename(entry->path().c_str(), path.c_str()) == 0) continue;
    const auto staged = path.parent_path() / fmt::format(".trainbench-{}", getpid());
    try {
      copy_sparsely(*entry, staged);
      // Ninja builds a file again if its time is not the one in the log.
      if (S_ISREG(status.st_mode)) fs::last_write_time(staged, entry->last_write_time());
      fs::rename(staged, path);
    } catch (const std::system_error&) {
      fs::remove(staged, failed);  // The next launch fetches the file again.
    }
  }
}

class NewRoot {
 public:
  explicit NewRoot(const Store& store)
      : store_(store),
        privileged_(enter_namespace()),
        root_(store.on_disk() / "root"),
        above_mounts_(folders_above_mounts()) {
    check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "mount");
    fs::create_directory(root_);
    check(mount(root_.c_str(), root_.c_str(), nullptr, MS_BIND, nullptr), "mount");
    mirror("/");
    if (fs::is_directory(shared_memory)) cover(fs::canonical(shared_memory), store.in_memory());
  }

  void pass_through(const fs::path& path) const {
    std::error_code cannot;
    if (!fs::exists(path, cannot)) fs::create_directories(path, cannot);
    if (!fs::exists(path, cannot)) return;
    if (fs::is_directory(path)) fs::create_directories(inside(path));
    bind(path);
  }

  // Nobody can connect to a socket through an overlay, and srun needs the one of munge.
  void pass_sockets_through() const {
    for (const auto& name : named_sockets()) {
      std::error_code gone;
      const auto path = fs::canonical(name, gone);
      try {
        if (fs::is_socket(path, gone)) bind_read_only(path);
      } catch (const std::system_error&) {
        continue;  // Its server has just ended.
      }
    }
  }

  // These options leave every changed file whole in the upper layer.
  void cover_cache(const fs::path& folder, const fs::path& layer) const {
    std::error_code cannot;
    fs::create_directories(inside(folder), cannot);
    if (cannot) return;
    fs::create_directories(layer / "empty");
    mount_overlay(fs::is_directory(folder) ? folder : layer / "empty", layer, inside(folder),
                  privileged_ ? "redirect_dir=off,metacopy=off" : "userxattr");
  }

  // The launch gets a private copy of the contents, so it may also change them.
  void substitute(const fs::path& name, const fs::path& contents, bool name_is_real) {
    std::error_code cannot;
    if (!name_is_real && fs::remove(inside(name), cannot)) {
      copy_sparsely(contents, inside(name));
      return;
    }
    const auto copy = store_.on_disk() / std::to_string(++layers_);
    copy_sparsely(contents, copy);
    check(mount(copy.c_str(), inside(name).c_str(), nullptr, MS_BIND, nullptr), name);
  }

  void enter() const {
    fs::current_path(root_);
    check(syscall(SYS_pivot_root, ".", "."), "pivot_root");
    check(umount2(".", MNT_DETACH), "umount");
    fs::current_path(current_);
  }

 private:
  [[nodiscard]] fs::path inside(const fs::path& path) const { return root_ / path.relative_path(); }

  void bind(const fs::path& path) const {
    check(mount(path.c_str(), inside(path).c_str(), nullptr, MS_BIND | MS_REC, nullptr),
          "mount " + path.string());
  }

  // The mount's existing flags are locked, so the remount has to repeat them.
  void bind_read_only(const fs::path& path) const {
    bind(path);
    struct statvfs status{};
    check(statvfs(inside(path).c_str(), &status), path);
    const auto kept = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    check(mount(nullptr, inside(path).c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept,
                nullptr),
          "mount " + path.string());
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the deepest mount
  void mirror(const fs::path& folder) {
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      const auto& path = entry.path();
      const auto type = entry.symlink_status(unreadable).type();
      if (unreadable) continue;
      if (type == fs::file_type::symlink) {
        fs::copy_symlink(path, inside(path));
      } else if (type != fs::file_type::directory) {
        const bool small =
            type == fs::file_type::regular && entry.file_size(unreadable) <= largest_copy;
        if (small && fs::copy_file(path, inside(path), unreadable)) continue;
        std::ofstream(inside(path)).flush();
        bind_read_only(path);
      } else {
        fs::create_directory(inside(path));
        if (path == "/proc" || path == "/sys" || path == "/dev") {
          bind(path);
        } else if (above_mounts_.contains(path)) {
          mirror(path);
        } else if (access(path.c_str(), X_OK) == 0) {
          cover(path, store_.on_disk());
        }
      }
    }
  }

  void cover(const fs::path& folder, const fs::path& cache_directory) {
    const auto layer = cache_directory / std::to_string(++layers_);
    // The kernel cannot copy up another user's folder, such as /var/tmp or one above the project.
    for (const auto& likely : {current_, fs::path(variable("HOME")), fs::path(variable("TMPDIR")),
                               fs::path("/var/tmp")}) {
      std::error_code absent;
      if (!fs::is_directory(likely, absent) || !is_inside(fs::canonical(likely), folder)) continue;
      fs::create_directories(layer / "upper" / fs::canonical(likely).lexically_relative(folder));
    }
    if (!mount_overlay(folder, layer, inside(folder),
                       privileged_ ? "redirect_dir=on,metacopy=on" : "userxattr"))
      bind_read_only(folder);
  }

  static bool mount_overlay(const fs::path& folder, const fs::path& layer, const fs::path& target,
                            std::string_view features) {
    fs::create_directories(layer / "work");
    fs::create_directory(layer / "upper");
    // The folders are named so that no comma or colon in a path is taken for part of the options.
    const Descriptor lower(open(folder.c_str(), O_PATH | O_CLOEXEC));
    fs::current_path(layer);
    const auto options = fmt::format(
        "lowerdir=/proc/self/fd/{},upperdir=upper,workdir=work,volatile,{}", lower.get(), features);
    return mount("overlay", target.c_str(), "overlay", 0, options.c_str()) == 0;
  }

  const Store& store_;
  fs::path current_ = fs::current_path();
  bool privileged_;
  fs::path root_;
  std::set<fs::path> above_mounts_;
  int layers_ = 0;
};

class Overlay : public Container {
 public:
  Overlay(Sandbox sandbox, const Caches& caches) : sandbox_(std::move(sandbox)), caches_(caches) {}

  void adopt(pid_t /*child*/) override { store_.lock(); }

  void enter() override {
    NewRoot root(store_);
    for (std::size_t i = 0; i < cache_folders_.size(); ++i)
      root.cover_cache(cache_folders_[i], layer_of_cache(store_, i));
    root.pass_sockets_through();
    for (const auto& path : sandbox_.writable) root.pass_through(path);
    for (const auto& [name, contents] : sandbox_.substitutes) {
      const auto holds = [&](const fs::path& folder) { return is_inside(name, folder); };
      root.substitute(name, contents, std::ranges::any_of(sandbox_.writable, holds));
    }
    root.enter();
  }

  void clean_up() override {
    for (std::size_t i = 0; i < cache_folders_.size(); ++i)
      keep_additions(layer_of_cache(store_, i) / "upper", cache_folders_[i], caches_);
    store_.remove();
  }

 private:
  Sandbox sandbox_;
  const Caches& caches_;
  std::vector<fs::path> cache_folders_ = caches_.folders();
  Store store_;
};

}  // namespace

void join_overlay(const Invitation& invitation) {
  const auto current = fs::current_path();
  const auto theirs = fs::path("/proc") / std::to_string(invitation.member) / "ns";
  const Descriptor users(open((theirs / "user").c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor mounts(open((theirs / "mnt").c_str(), O_RDONLY | O_CLOEXEC));
  if (!fs::equivalent(theirs / "user", "/proc/self/ns/user"))
    check(setns(users.get(), CLONE_NEWUSER), "setns");
  check(setns(mounts.get(), CLONE_NEWNS), "setns");
  fs::current_path(current);
}

std::unique_ptr<Container> overlay_container(const Sandbox& sandbox, const Caches& caches) {
  return std::make_unique<Overlay>(sandbox, caches);
}

}  // namespace trainbench::inline sys
