#include "runners/system/sandbox/calls.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <regex>
#include <system_error>

#include <fmt/format.h>

namespace trainbench::inline sys {
namespace {

int flags_of(const Tracee& tracee, const PathArguments& arguments) {
  return arguments.flags < 0 ? 0 : tracee.integer(arguments.flags);
}

bool is_about_descriptor(const Tracee& tracee, const PathArguments& arguments) {
  return arguments.folder >= 0 && (arguments.path < 0 || tracee.argument(arguments.path) == 0 ||
                                   tracee.bytes_at(tracee.argument(arguments.path), 1)[0] == '\0');
}

void pass_on(Tracee& tracee, const PathArguments& arguments, const Place& place) {
  if (place.real.empty()) fail_with(ENOENT);
  if (place.diverted) tracee.replace_with_text(arguments.path, place.real);
}

// No cache's program makes a device or a pipe, so those have no type here.
mode_t type_made_by(long call) {
  if (call == SYS_mkdir || call == SYS_mkdirat) return S_IFDIR;
  return call == SYS_symlink || call == SYS_symlinkat ? S_IFLNK : 0;
}

std::string start_of(const Tracee& tracee, const PathArguments& arguments,
                     const std::string& path) {
  if (path.empty()) fail_with(ENOENT);
  if (path.starts_with('/')) return "/";
  auto start = tracee.path_of(arguments.folder < 0 ? AT_FDCWD : tracee.integer(arguments.folder));
  if (!start.starts_with('/')) fail_with(ENOTDIR);
  return start;
}

bool is_dots(const std::string& name) { return name == "." || name == ".."; }

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string as_dirent(const FolderEntry& entry, std::uint64_t next) {
  constexpr auto head = offsetof(dirent64, d_name);
  const dirent64 fixed{
      .d_ino = entry.inode,
      .d_off = static_cast<off64_t>(next),
      .d_reclen = static_cast<unsigned short>((head + entry.name.size() + 8) / 8 * 8),
      .d_type = entry.type};
  auto bytes = std::string(bytes_of(fixed).substr(0, head)) + entry.name;
  bytes.resize(fixed.d_reclen);
  return bytes;
}

// Returns whether the call would make a path mean one file to the thread and another to the tracer.
bool parts_from_the_tracer(const Tracee& tracee) {
  if (tracee.number() == SYS_chroot) return true;
  if (tracee.number() == SYS_setns) {
    return (tracee.integer(1) & CLONE_NEWNS) != 0 ||
           tracee.path_of(tracee.integer(0)).starts_with("mnt:");
  }
  // A change of propagation moves no file, and is all that a plain `unshare --mount` asks for.
  constexpr std::uint64_t propagation = MS_PRIVATE | MS_SLAVE | MS_SHARED | MS_REC | MS_SILENT;
  if (tracee.number() == SYS_mount && (tracee.argument(3) & ~propagation) == 0 &&
      (tracee.argument(3) & (MS_PRIVATE | MS_SLAVE | MS_SHARED)) != 0)
    return false;
  std::error_code hidden;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/ns/mnt", tracee.thread()), hidden) !=
         std::filesystem::read_symlink("/proc/self/ns/mnt");
}

}  // namespace

void Calls::handle(Tracee& tracee) {
  static constexpr auto calls = all();
  const auto* call = std::ranges::find(calls, tracee.number(), &Call::number);
  try {
    if (call == calls.end()) fail_with(ENOSYS);  // The launch's own filter asked for a tracer.
    (this->*call->handle)(tracee, *call);
  } catch (const std::system_error& error) {
    tracee.answer(-error.code().value());
  }
}

Place Calls::find(const Tracee& tracee, const PathArguments& arguments) const {
  const auto path = tracee.text_at(tracee.argument(arguments.path));
  const auto start = start_of(tracee, arguments, path);
  const bool follows =
      arguments.follows && (flags_of(tracee, arguments) & AT_SYMLINK_NOFOLLOW) == 0;
  return view_.find(tracee.thread(), start, path, follows || path.ends_with('/'));
}

Calls::Entry Calls::find_entry(const Tracee& tracee, const PathArguments& arguments) const {
  const auto path = tracee.text_at(tracee.argument(arguments.path));
  const auto bare = path.substr(0, path.find_last_not_of('/') + 1);
  return {view_.find(tracee.thread(), start_of(tracee, arguments, path), bare.empty() ? "/" : bare,
                     false),
          bare.substr(bare.rfind('/') + 1), path.ends_with('/')};
}

Calls::Entry Calls::find_vacancy(const Tracee& tracee, const PathArguments& arguments,
                                 mode_t type) const {
  auto entry = find_entry(tracee, arguments);
  if (entry.exists()) fail_with(EEXIST);
  if (entry.ends_in_slash && !S_ISDIR(type)) fail_with(ENOENT);
  return entry;
}

void Calls::look(Tracee& tracee, const Call& call) {
  if (!is_about_descriptor(tracee, call.first))
    pass_on(tracee, call.first, find(tracee, call.first));
}

// The kernel would give a script's interpreter the private path, and the script would look for its
// neighbours there. So the interpreter is started here, as the kernel would, with the path as
// typed.
void Calls::execute(Tracee& tracee, const Call& call) {
  const auto place = find(tracee, call.first);
  std::array<char, 256> line{};
  if (place.diverted && S_ISREG(place.status.st_mode) && access(place.real.c_str(), X_OK) == 0)
    std::ifstream(place.real).getline(line.data(), line.size());
  static const std::regex shebang(R"(#![ \t]*(/[^ \t]+)[ \t]*(.*?)[ \t]*)");
  std::cmatch parts;
  if (!std::regex_match(line.data(), parts, shebang)) {
    pass_on(tracee, call.first, place);
    return;
  }
  std::string pointers(bytes_of(tracee.push(parts.str(1))));
  if (parts.length(2) > 0) pointers += bytes_of(tracee.push(parts.str(2)));
  pointers += bytes_of(tracee.argument(0));
  constexpr auto size = sizeof(std::uint64_t);
  const std::string end(size, '\0');
  for (auto at = tracee.argument(1); at != 0 && tracee.bytes_at(at, size) != end; at += size)
    pointers += tracee.bytes_at(at + size, size);
  const auto interpreter = view_.find(tracee.thread(), "/", parts.str(1), true);
  if (interpreter.real.empty()) fail_with(ENOENT);
  tracee.replace_with_text(0, interpreter.diverted ? interpreter.real : parts.str(1));
  tracee.replace_with_text(1, pointers + end);
}

void Calls::enter(Tracee& tracee, const Call& call) {
  const auto place = find(tracee, call.first);
  if (place.diverted) view_.dirty().add(DirtyTable::key_of(".."), DirtyTable::name);
  pass_on(tracee, call.first, place);
}

// Reports the time of the launch's last change to a folder, because Python looks for new modules in
// a folder only once its mtime has changed.
void Calls::describe(Tracee& tracee, const Call& call) {
  if (is_about_descriptor(tracee, call.first)) return;
  auto place = find(tracee, call.first);
  const auto changed = view_.changed_at(place.seen);
  if (!changed || !place.is_folder() || call.number == SYS_statx ||
      changed->tv_sec < place.status.st_mtime) {
    pass_on(tracee, call.first, place);
    return;
  }
  place.status.st_mtim = *changed;
  tracee.write(tracee.argument(call.first.path + 1), bytes_of(place.status));
  tracee.answer(0);
}

void Calls::open(Tracee& tracee, const Call& call) {
  int flags =
      call.number == SYS_creat ? O_CREAT | O_WRONLY | O_TRUNC : flags_of(tracee, call.first);
  if ((flags & O_PATH) != 0) flags &= O_NOFOLLOW;
  const bool only_new = (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0;
  if ((flags & O_CREAT) != 0 && tracee.text_at(tracee.argument(call.first.path)).ends_with('/'))
    fail_with(is_dots(find_entry(tracee, call.first).name) && only_new ? EEXIST : EISDIR);
  auto place = find(tracee, {.folder = call.first.folder,
                             .path = call.first.path,
                             .follows = (flags & O_NOFOLLOW) == 0 && !only_new});
  if (!place.exists()) {
    if ((flags & O_CREAT) == 0) fail_with(ENOENT);
    view_.prepare_file(place);
  } else if (only_new) {
    fail_with(EEXIST);
  } else if ((flags & O_TMPFILE) == O_TMPFILE) {
    if (place.is_folder() && !view_.is_writable(place.real)) {
      place = {.real = place.seen.starts_with(shared_memory) ? view_.store().in_memory()
                                                             : view_.store().on_disk(),
               .diverted = true};
    }
  } else if ((flags & (O_ACCMODE | O_TRUNC)) != 0 && S_ISREG(place.status.st_mode)) {
    if (access(place.real.c_str(), W_OK) != 0) fail_with(errno);
    view_.copy_up(place, (flags & O_TRUNC) == 0);
  }
  pass_on(tracee, call.first, place);
}

// A new owner, mode or time for an original that cannot be copied is accepted and forgotten.
void Calls::alter(Tracee& tracee, const Call& call) {
  if (is_about_descriptor(tracee, call.first)) {
    const auto real = tracee.path_of(tracee.integer(call.first.folder));
    if (real.starts_with('/') && !real.starts_with("/memfd:") && !view_.is_writable(real))
      tracee.answer(0);
    return;
  }
  auto place = find(tracee, call.first);
  if (!place.exists()) fail_with(ENOENT);
  if (call.number == SYS_truncate && place.is_folder()) fail_with(EISDIR);
  if (S_ISREG(place.status.st_mode))
    view_.copy_up(place, call.number != SYS_truncate || tracee.argument(1) != 0);
  if (view_.is_writable(place.real)) {
    pass_on(tracee, call.first, place);
  } else {
    tracee.answer(0);
  }
}

void Calls::make(Tracee& tracee, const Call& call) {
  const auto type = type_made_by(call.number);
  auto place = find_vacancy(tracee, call.first, type);
  view_.prepare_create(place, type);
  pass_on(tracee, call.first, place);
}

// A hard link to an original would be a way to write to it, so the link is made to a private copy.
void Calls::link(Tracee& tracee, const Call& call) {
  auto arguments = call.first;
  arguments.follows = call.number == SYS_linkat && (tracee.integer(4) & AT_SYMLINK_FOLLOW) != 0;
  auto from = is_about_descriptor(tracee, arguments)
                  ? Place{.real = tracee.path_of(tracee.integer(0)), .status = {.st_mode = S_IFIFO}}
                  : find(tracee, arguments);
  if (!from.exists()) fail_with(ENOENT);
  auto to = find_vacancy(tracee, call.second, S_IFREG);
  if (S_ISLNK(from.status.st_mode) || S_ISREG(from.status.st_mode)) view_.copy_up(from, true);
  if (from.is_folder() || !view_.is_writable(from.real)) fail_with(EPERM);
  view_.prepare_link(from, to);
  pass_on(tracee, arguments, from);
  pass_on(tracee, call.second, to);
}

void Calls::remove(Tracee& tracee, const Call& call) {
  const bool folder = call.number == SYS_rmdir ||
                      (call.number == SYS_unlinkat && (tracee.integer(2) & AT_REMOVEDIR) != 0);
  const auto place = find_entry(tracee, call.first);
  if (!place.exists()) fail_with(ENOENT);
  if (place.is_folder() != folder) fail_with(folder ? ENOTDIR : EISDIR);
  if (is_dots(place.name)) fail_with(place.name == "." ? EINVAL : ENOTEMPTY);
  if (place.ends_in_slash && !folder) fail_with(ENOTDIR);
  view_.remove(place);
  tracee.answer(0);
}

void Calls::rename(Tracee& tracee, const Call& call) {
  const int flags = call.number == SYS_renameat2 ? tracee.integer(4) : 0;
  // The view acts as a file system without RENAME_EXCHANGE.
  if ((flags & ~RENAME_NOREPLACE) != 0) fail_with(EINVAL);
  const auto from = find_entry(tracee, call.first);
  const auto to = find_entry(tracee, call.second);
  if (is_dots(from.name) || is_dots(to.name)) fail_with(EBUSY);
  if (!from.exists()) fail_with(ENOENT);
  if (to.exists() && flags != 0) fail_with(EEXIST);
  if (!from.is_folder() && (from.ends_in_slash || to.ends_in_slash)) fail_with(ENOTDIR);
  view_.rename(from, to);
  tracee.answer(0);
}

// A listing that began before the folder first changed is left to the kernel.
void Calls::list(Tracee& tracee, const Call& /*call*/) {
  const int descriptor = tracee.integer(0);
  const std::pair key(tracee.path_of(descriptor), descriptor);
  const auto seen = view_.seen_as(key.first);
  if (!view_.changed_at(seen)) {
    listings_.erase(key);
    return;
  }
  auto position = tracee.position_of(descriptor);
  if (position == 0) listings_[key] = view_.list(seen);
  const auto listing = listings_.find(key);
  if (listing == listings_.end()) return;
  std::string bytes;
  for (; position < listing->second.size(); ++position) {
    const auto entry = as_dirent(listing->second[position], position + 1);
    if (bytes.size() + entry.size() > static_cast<unsigned>(tracee.integer(2))) break;
    bytes += entry;
  }
  if (bytes.empty() && position < listing->second.size()) fail_with(EINVAL);
  tracee.write(tracee.argument(1), bytes);
  tracee.answer_and_seek(std::ssize(bytes), position);
}

void Calls::current_folder(Tracee& tracee, const Call& /*call*/) {
  const auto real = tracee.path_of(AT_FDCWD);
  const auto seen = view_.seen_as(real);
  if (seen == real || seen.empty() || real.ends_with(" (deleted)")) return;
  if (seen.size() >= tracee.argument(1)) fail_with(ERANGE);
  tracee.write(tracee.argument(0), {seen.c_str(), seen.size() + 1});
  tracee.answer(std::ssize(seen) + 1);
}

// A DataLoader's processes hand over their batches through a socket in the temporary folder.
void Calls::socket(Tracee& tracee, const Call& call) {
  constexpr auto head = offsetof(sockaddr_un, sun_path);
  const auto size = static_cast<std::size_t>(tracee.integer(2));
  if (size <= head || size > sizeof(sockaddr_un)) return;
  sockaddr_un address{};
  std::memcpy(&address, tracee.bytes_at(tracee.argument(1), size).data(), size);
  if (address.sun_family != AF_UNIX || address.sun_path[0] == '\0') return;
  const std::string path(address.sun_path, strnlen(address.sun_path, sizeof address.sun_path));
  auto place =
      view_.find(tracee.thread(), tracee.path_of(AT_FDCWD), path, call.number == SYS_connect);
  if (call.number == SYS_bind) {
    if (place.exists()) fail_with(EADDRINUSE);
    view_.prepare_socket(place);
  }
  if (place.real.empty()) fail_with(ENOENT);
  if (!place.diverted) return;
  if (place.real.size() >= sizeof address.sun_path) fail_with(ENAMETOOLONG);
  tracee.replace_with_text(1, std::string(bytes_of(address.sun_family)) + place.real);
  tracee.replace(2, head + place.real.size() + 1);
}

// The view looks paths up among the tracer's mounts, so with others it would hide files that exist
// and protect the wrong ones. The call fails as it does in a container, where a program may well
// do without it. One that cannot has the reason among its last output.
void Calls::rearrange(Tracee& tracee, const Call& /*call*/) {
  if (!parts_from_the_tracer(tracee)) return;
  std::string program;
  std::getline(std::ifstream(fmt::format("/proc/{}/comm", tracee.thread())), program);
  // The descriptor might be one of the user's files that is open only for reading.
  if (const auto path = tracee.path_of(2); !path.starts_with('/') || view_.is_writable(path)) {
    const Descriptor errors(::open(fmt::format("/proc/{}/fd/2", tracee.thread()).c_str(),
                                   O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    write_all(errors.get(),
              fmt::format("bench: the redirect sandbox cannot follow {} into a mount namespace or "
                          "a new root. Run bench inside the container, set "
                          "TRAINBENCH_PROTECTION=overlay, or give --allow-writes with no path\n",
                          program));
  }
  fail_with(EPERM);
}

}  // namespace trainbench::inline sys
