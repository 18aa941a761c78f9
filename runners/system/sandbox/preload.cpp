// A library that is preloaded into a traced launch, to make reading cheap. A stop at the tracer
// takes tens of microseconds, which a loader would pay several times for each file.
//
// It tries a read directly, and keeps the answer if the DirtyTable has neither the names on the way
// nor the file that it found. Anything else is asked again, through the tracer. Safety never rests
// on this: the filter lets the token pass only on calls that cannot write.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "runners/system/sandbox/dirty_table.hpp"

namespace trainbench::inline sys {
namespace {

DirtyTable dirty;

// An old commit reaches the head's data through links. Following one makes a small file's read a
// tenth slower, which would favour the head, so such a read starts from the head's folder instead.
struct {
  std::array<char, PATH_MAX> start{};
  std::size_t length = 0;
  int real_start = -1;
  bool is_current = false;  // The process is still in the folder in which it started.
} linked_folders;

// The token is wiped at once, or a later call might carry it by accident.
long directly(long number, long folder, const char* path, long third, long fourth) {
  asm volatile("mov %[fourth], %%r10; mov %[token], %%r9d; syscall; xor %%r9d, %%r9d"
               : "+a"(number)
               : "D"(folder), "S"(path),
                 "d"(third), [fourth] "r"(fourth), [token] "i"(preload_token)
               : "rcx", "r9", "r10", "r11", "memory", "cc");
  return number;
}

[[gnu::constructor]] void map_dirty_table() {
  const char* path = std::getenv(DirtyTable::variable);
  const long file = path == nullptr ? -1 : directly(SYS_openat, AT_FDCWD, path, O_RDONLY, 0);
  if (file < 0) return;
  void* table = mmap(nullptr, DirtyTable::size, PROT_READ, MAP_SHARED, static_cast<int>(file), 0);
  close(static_cast<int>(file));
  if (table != MAP_FAILED) dirty.table = static_cast<std::uint8_t*>(table);
}

[[gnu::constructor]] void open_real_start() {
  const char* start = std::getenv(DirtyTable::start_variable);
  const char* real_start = std::getenv(DirtyTable::real_start_variable);
  if (start == nullptr || real_start == nullptr || std::strlen(start) >= PATH_MAX) return;
  linked_folders.is_current = getcwd(linked_folders.start.data(), PATH_MAX) != nullptr &&
                              std::strcmp(linked_folders.start.data(), start) == 0;
  linked_folders.length = std::strlen(start);
  std::memcpy(linked_folders.start.data(), start, linked_folders.length);
  // A program that closes every descriptor is unlikely to use a number this high again.
  constexpr int high = 1000;
  const auto low = static_cast<int>(directly(SYS_openat, AT_FDCWD, real_start, O_PATH, 0));
  linked_folders.real_start = fcntl(low, F_DUPFD_CLOEXEC, high);
  close(low);
}

// Returns the path from the head's folder, if the given one leads through a linked folder.
const char* through_a_linked_folder(int folder, const char* path) {
  if (linked_folders.real_start < 0 || folder != AT_FDCWD) return nullptr;
  if (*path == '/') {
    if (std::strncmp(path, linked_folders.start.data(), linked_folders.length) != 0 ||
        path[linked_folders.length] != '/')
      return nullptr;
    path += linked_folders.length + 1;
  } else if (!linked_folders.is_current) {
    return nullptr;
  }
  if (std::strncmp(path, "./", 2) == 0) path += 2;
  for (const char* end = std::strchr(path, '/'); end != nullptr; end = std::strchr(end + 1, '/')) {
    if (dirty.has(DirtyTable::key_of({path, end}), DirtyTable::linked_folder)) return path;
  }
  return nullptr;
}

long read_directly(long number, int folder, const char* path, long third, long fourth) {
  if (const char* shorter = through_a_linked_folder(folder, path)) {
    const long result = directly(number, linked_folders.real_start, shorter, third, fourth);
    if (result != -EBADF) return result;
    linked_folders.real_start = -1;
  }
  return directly(number, folder, path, third, fourth);
}

bool may_go_directly(int folder, const char* path) {
  if (dirty.table == nullptr || path == nullptr) return false;
  while (*path != '\0') {
    const std::string_view name(path, std::strcspn(path, "/"));
    if (dirty.has(DirtyTable::key_of(name), DirtyTable::name) ||
        (folder != AT_FDCWD && name == ".."))
      return false;
    path += name.size() + std::strspn(path + name.size(), "/");
  }
  return true;
}

bool takes_a_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

int open_at(int folder, const char* path, int flags, va_list rest) {
  const mode_t mode = takes_a_mode(flags) ? va_arg(rest, mode_t) : 0;
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == 0 && may_go_directly(folder, path)) {
    const auto file = static_cast<int>(read_directly(SYS_openat, folder, path, flags, 0));
    struct stat status{};
    if (file >= 0 && syscall(SYS_fstat, file, &status) == 0 &&
        !dirty.has(status.st_ino, DirtyTable::inode))
      return file;
    if (file >= 0) close(file);
  }
  return static_cast<int>(syscall(SYS_openat, folder, path, flags, mode, 0L, 0L));
}

// realpath() asks lstat() about every folder on the way, and has no use for their times.
int stat_at(int folder, const char* path, struct stat* status, int flags) {
  const int kinds =
      DirtyTable::inode | ((flags & AT_SYMLINK_NOFOLLOW) != 0 ? 0 : DirtyTable::changed_folder);
  if (may_go_directly(folder, path) &&
      read_directly(SYS_newfstatat, folder, path, reinterpret_cast<long>(status), flags) == 0 &&
      !dirty.has(status->st_ino, kinds)) {
    return 0;
  }
  return static_cast<int>(syscall(SYS_newfstatat, folder, path, status, flags, 0L, 0L));
}

}  // namespace

// The C library has several names for each call. Those with a version are its form before 2.33.
#define TRAINBENCH_EXPORT(symbol, parameters)   \
  int preload_##symbol parameters asm(#symbol); \
  int preload_##symbol parameters

#define TRAINBENCH_OPEN(symbol, parameters, folder)      \
  TRAINBENCH_EXPORT(symbol, parameters) {                \
    va_list rest;                                        \
    va_start(rest, flags);                               \
    const int file = open_at(folder, path, flags, rest); \
    va_end(rest);                                        \
    return file;                                         \
  }

#define TRAINBENCH_FAMILY(suffix)                                                                 \
  TRAINBENCH_OPEN(open##suffix, (const char* path, int flags, ...), AT_FDCWD)                     \
  TRAINBENCH_OPEN(openat##suffix, (int folder, const char* path, int flags, ...), folder)         \
  TRAINBENCH_EXPORT(stat##suffix, (const char* path, struct stat* status)) {                      \
    return stat_at(AT_FDCWD, path, status, 0);                                                    \
  }                                                                                               \
  TRAINBENCH_EXPORT(lstat##suffix, (const char* path, struct stat* status)) {                     \
    return stat_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                                  \
  }                                                                                               \
  TRAINBENCH_EXPORT(__xstat##suffix, (int /*version*/, const char* path, struct stat* status)) {  \
    return stat_at(AT_FDCWD, path, status, 0);                                                    \
  }                                                                                               \
  TRAINBENCH_EXPORT(__lxstat##suffix, (int /*version*/, const char* path, struct stat* status)) { \
    return stat_at(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                                  \
  }

TRAINBENCH_FAMILY()
TRAINBENCH_FAMILY(64)

TRAINBENCH_EXPORT(chdir, (const char* path)) {
  linked_folders.is_current = false;
  return static_cast<int>(syscall(SYS_chdir, path));
}

TRAINBENCH_EXPORT(fchdir, (int folder)) {
  linked_folders.is_current = false;
  return static_cast<int>(syscall(SYS_fchdir, folder));
}

}  // namespace trainbench::inline sys
