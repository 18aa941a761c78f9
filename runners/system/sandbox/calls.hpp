// Handles each system call that names a file, by applying it to a PrivateView.
#pragma once

#include <sys/syscall.h>

#include <array>

#include "runners/system/sandbox/private_view.hpp"
#include "runners/system/sandbox/tracee.hpp"

namespace trainbench::inline sys {

// The positions of the arguments that name a call's file, or -1 where it has no such argument.
struct PathArguments {
  int folder = -1;  // With a descriptor and no path, the call is about that file itself.
  int path = -1;
  int flags = -1;
  bool follows = true;  // A final symlink is followed, unless the flags say otherwise.
};

class Calls {
 public:
  struct Call {
    long number;
    void (Calls::*handle)(Tracee&, const Call&);
    PathArguments first;
    PathArguments second;
  };
  static constexpr auto all();

  explicit Calls(PrivateView view) : view_(std::move(view)) {}

  // Answers the call, rewrites it, or leaves it as it is.
  void handle(Tracee& tracee);

 private:
  // The last name of a path, which a call makes, removes or renames. No link there is followed.
  struct Entry : Place {
    std::string name;  // This may be "." or "..", unlike the end of `seen`.
    bool ends_in_slash = false;
  };

  [[nodiscard]] Place find(const Tracee& tracee, const PathArguments& arguments) const;
  [[nodiscard]] Entry find_entry(const Tracee& tracee, const PathArguments& arguments) const;
  [[nodiscard]] Entry find_vacancy(const Tracee& tracee, const PathArguments& arguments,
                                   mode_t type) const;

  void look(Tracee& tracee, const Call& call);
  void execute(Tracee& tracee, const Call& call);
  void enter(Tracee& tracee, const Call& call);
  void describe(Tracee& tracee, const Call& call);
  void open(Tracee& tracee, const Call& call);
  void alter(Tracee& tracee, const Call& call);
  void make(Tracee& tracee, const Call& call);
  void link(Tracee& tracee, const Call& call);
  void remove(Tracee& tracee, const Call& call);
  void rename(Tracee& tracee, const Call& call);
  void list(Tracee& tracee, const Call& call);
  void current_folder(Tracee& tracee, const Call& call);
  void socket(Tracee& tracee, const Call& call);
  void rearrange(Tracee& tracee, const Call& call);

  PrivateView view_;
  // The key is the real folder and the descriptor, whose position counts the entries read.
  std::map<std::pair<std::string, int>, std::vector<FolderEntry>> listings_;
};

// The table is a constant, so that make_filter.cpp can read it without linking the handlers.
constexpr auto Calls::all() {
  // The oldest supported headers lack these two calls.
  constexpr long move_mount_number = 429;
  constexpr long faccessat2_number = 439;
  constexpr PathArguments path{.path = 0};
  constexpr PathArguments link{.path = 0, .follows = false};
  constexpr PathArguments at{.folder = 0, .path = 1};
  constexpr PathArguments link_at{.folder = 0, .path = 1, .follows = false};
  constexpr PathArguments descriptor{.folder = 0};
  constexpr PathArguments second{.path = 1, .follows = false};
  constexpr PathArguments second_at{.folder = 2, .path = 3, .follows = false};
  const auto flagged = [](int flags) {
    return PathArguments{.folder = 0, .path = 1, .flags = flags};
  };
  return std::to_array<Call>(
      {{SYS_openat, &Calls::open, flagged(2)},
       {SYS_open, &Calls::open, {.path = 0, .flags = 1}},
       {SYS_creat, &Calls::open, path},
       {SYS_newfstatat, &Calls::describe, flagged(3)},
       {SYS_statx, &Calls::describe, flagged(2)},
       {SYS_stat, &Calls::describe, path},
       {SYS_lstat, &Calls::describe, link},
       {SYS_access, &Calls::look, path},
       {SYS_faccessat, &Calls::look, at},
       {faccessat2_number, &Calls::look, flagged(3)},
       {SYS_readlink, &Calls::look, link},
       {SYS_readlinkat, &Calls::look, link_at},
       {SYS_execve, &Calls::execute, path},
       {SYS_execveat, &Calls::look, flagged(4)},
       {SYS_statfs, &Calls::look, path},
       {SYS_getxattr, &Calls::look, path},
       {SYS_lgetxattr, &Calls::look, link},
       {SYS_listxattr, &Calls::look, path},
       {SYS_llistxattr, &Calls::look, link},
       {SYS_inotify_add_watch, &Calls::look, {.path = 1}},
       {SYS_chdir, &Calls::enter, path},
       {SYS_getcwd, &Calls::current_folder},
       {SYS_getdents64, &Calls::list},
       {SYS_truncate, &Calls::alter, path},
       {SYS_chmod, &Calls::alter, path},
       {SYS_fchmod, &Calls::alter, descriptor},
       {SYS_fchmodat, &Calls::alter, at},
       {SYS_chown, &Calls::alter, path},
       {SYS_lchown, &Calls::alter, link},
       {SYS_fchown, &Calls::alter, descriptor},
       {SYS_fchownat, &Calls::alter, flagged(4)},
       {SYS_utime, &Calls::alter, path},
       {SYS_utimes, &Calls::alter, path},
       {SYS_futimesat, &Calls::alter, at},
       {SYS_utimensat, &Calls::alter, flagged(3)},
       {SYS_setxattr, &Calls::alter, path},
       {SYS_lsetxattr, &Calls::alter, link},
       {SYS_fsetxattr, &Calls::alter, descriptor},
       {SYS_removexattr, &Calls::alter, path},
       {SYS_lremovexattr, &Calls::alter, link},
       {SYS_fremovexattr, &Calls::alter, descriptor},
       {SYS_mkdir, &Calls::make, link},
       {SYS_mkdirat, &Calls::make, link_at},
       {SYS_mknod, &Calls::make, link},
       {SYS_mknodat, &Calls::make, link_at},
       {SYS_symlink, &Calls::make, second},
       {SYS_symlinkat, &Calls::make, {.folder = 1, .path = 2, .follows = false}},
       {SYS_link, &Calls::link, link, second},
       {SYS_linkat, &Calls::link, link_at, second_at},
       {SYS_unlink, &Calls::remove, link},
       {SYS_rmdir, &Calls::remove, link},
       {SYS_unlinkat, &Calls::remove, link_at},
       {SYS_rename, &Calls::rename, link, second},
       {SYS_renameat, &Calls::rename, link_at, second_at},
       {SYS_renameat2, &Calls::rename, link_at, second_at},
       {SYS_bind, &Calls::socket},
       {SYS_connect, &Calls::socket},
       {SYS_mount, &Calls::rearrange},
       {move_mount_number, &Calls::rearrange},
       {SYS_umount2, &Calls::rearrange},
       {SYS_pivot_root, &Calls::rearrange},
       {SYS_chroot, &Calls::rearrange},
       {SYS_setns, &Calls::rearrange}});
}

}  // namespace trainbench::inline sys
