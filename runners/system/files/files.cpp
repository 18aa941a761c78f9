#include "runners/system/files/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <random>

#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void fail(std::string_view action, const fs::path& path, int error = errno) {
  throw InputError("cannot {} {}: {}", action, path.string(), std::strerror(error));
}

// Follows links, so that the rename replaces the file and not a link to it.
fs::path destination(const fs::path& path) {
  std::error_code error;
  auto target = fs::weakly_canonical(fs::absolute(path), error);
  if (!error) fs::create_directories(target.parent_path(), error);
  if (error) fail("write", path, error.value());
  if (!target.has_filename() || (fs::exists(target) && !fs::is_regular_file(target))) {
    throw InputError("cannot write {}: it is not a regular file; name a file", path.string());
  }
  return target;
}

// Writes a complete file beside `target`. Where the file system allows, it has no name until it
// is complete, so that not even kill -9 leaves a partial one.
fs::path write_beside(const fs::path& target, const fs::path& shown, std::string_view bytes) {
  constexpr mode_t mode = 0666;
  const auto folder = target.parent_path();
  auto staged = folder / fmt::format(".trainbench-{}-{:x}", getpid(), std::random_device{}());
  Descriptor file(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  const bool unnamed = static_cast<bool>(file);
  if (!unnamed) {
    file = Descriptor(open(staged.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  }
  const auto link = fmt::format("/proc/self/fd/{}", file.get());
  if (!file || !write_all(file.get(), bytes) || fsync(file.get()) != 0 ||
      (unnamed &&
       linkat(AT_FDCWD, link.c_str(), AT_FDCWD, staged.c_str(), AT_SYMLINK_FOLLOW) != 0)) {
    const int error = errno;
    unlink(staged.c_str());
    fail("write", shown, error);
  }
  return staged;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

void read_in_chunks(const fs::path& path, const std::function<void(std::string_view)>& take) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail("read", path);
  std::array<char, 65536> buffer;
  while (const auto count = read(file.get(), buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) fail("read", path);
    if (count > 0) take({buffer.data(), static_cast<std::size_t>(count)});
  }
}

std::string read_file(const fs::path& path) {
  const auto check_size = [&](std::uintmax_t size) {
    if (size <= max_file_bytes) return;
    throw InputError("a file may hold {} MiB and {} holds more; split it", max_file_bytes >> 20,
                     path.string());
  };
  std::string text;
  std::error_code no_size;  // A pipe has no size.
  if (const auto size = fs::file_size(path, no_size); !no_size) {
    check_size(size);
    text.reserve(size);
  }
  read_in_chunks(path, [&](std::string_view chunk) {
    check_size(text.size() + chunk.size());
    text += chunk;
  });
  return text;
}

void write_atomically(const fs::path& path, std::string_view bytes) {
  const auto target = destination(path);
  const auto staged = write_beside(target, path, bytes);
  if (rename(staged.c_str(), target.c_str()) != 0) {
    const int error = errno;
    unlink(staged.c_str());
    fail("write", path, error);
  }
}

void check_writable(const fs::path& path) {
  unlink(write_beside(destination(path), path, "\n").c_str());
}

Descriptor lock_folder(const fs::path& folder, Sharing sharing) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("create", folder, error.value());
  Descriptor handle(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!handle || flock(handle.get(), sharing == Sharing::shared ? LOCK_SH : LOCK_EX) != 0) {
    fail("lock", folder);
  }
  return handle;
}

Descriptor try_lock_folder(const fs::path& folder) {
  Descriptor handle(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (handle && flock(handle.get(), LOCK_EX | LOCK_NB) == 0) return handle;
  return Descriptor();
}

fs::path cache_folder() {
  if (const auto own = variable("TRAINBENCH_CACHE"); !own.empty()) return fs::absolute(own);
  if (const auto xdg = variable("XDG_CACHE_HOME"); !xdg.empty())
    return fs::path(xdg) / "trainbench";
  const auto home = variable("HOME");
  if (home.empty()) throw InputError("there is no cache folder; set HOME or TRAINBENCH_CACHE");
  return fs::path(home) / ".cache" / "trainbench";
}

std::string text_if_there(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent) ? read_file(path) : "";
}

fs::path resolved(const fs::path& path) {
  std::error_code unreadable;
  return fs::weakly_canonical(fs::absolute(path) / "x", unreadable).parent_path();
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the folder
void copy_sparsely(const fs::path& from, const fs::path& to) {
  const auto check = [](off_t result) {
    if (result < 0) throw std::system_error(errno, std::generic_category());
    return result;
  };
  const auto status = fs::symlink_status(from);
  if (fs::is_symlink(status)) {
    fs::copy_symlink(from, to);
  } else if (fs::is_directory(status)) {
    fs::create_directory(to, from);
    for (const auto& entry : fs::directory_iterator(from))
      copy_sparsely(entry, to / entry.path().filename());
  } else {
    const Descriptor in(open(from.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    const auto size = check(lseek(in.get(), 0, SEEK_END));
    const Descriptor out(open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IWUSR));
    check(out.get());
    for (off_t at = 0; (at = lseek(in.get(), at, SEEK_DATA)) >= 0;) {
      const auto end = check(lseek(in.get(), at, SEEK_HOLE));
      check(lseek(out.get(), at, SEEK_SET));
      while (at < end && check(sendfile(out.get(), in.get(), &at, end - at)) > 0);
    }
    check(errno == ENXIO ? ftruncate(out.get(), size) : -1);  // ENXIO says that no data follows.
    fs::permissions(to, status.permissions());
  }
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

ScratchFolder::ScratchFolder(const fs::path& parent) {
  std::string name = parent / "trainbench-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("create a folder in", parent);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace trainbench::inline sys
