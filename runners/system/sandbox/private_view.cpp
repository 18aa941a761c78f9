// The view is a map, `changes_`, from seen paths to real ones. A path is translated by its nearest
// entry at or above it, and a path with no entry is itself. Writing to an original copies it into
// the store and adds an entry. Removing one adds an empty entry, and renaming one adds an empty
// entry for the old name and points the new name at the old bytes.
//
// Any part of a path may have an entry, so find() resolves one part at a time and follows symlinks
// itself, as the kernel would. record() also updates the DirtyTable, so that the preloaded library
// stops reading that file directly.
//
// The root is the empty string here, so that a child is always its folder, "/" and its name.
#include "runners/system/sandbox/private_view.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>
#include <system_error>

#include <boost/algorithm/string.hpp>

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

constexpr int most_links = 40;

void check(long result) {
  if (result < 0) fail_with(errno);
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

std::string folder_of(const std::string& path) {
  return path.substr(0, path.empty() ? 0 : path.rfind('/'));
}
std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }
std::string without_root(const std::string& path) { return path == "/" ? "" : path; }
std::string with_root(const std::string& path) { return path.empty() ? "/" : path; }

// Translates a path by the nearest entry at or above it. An empty entry hides all that is inside.
std::string translated(const std::map<std::string, std::string>& entries, const std::string& path) {
  for (auto above = path; !above.empty(); above = folder_of(above)) {
    const auto found = entries.find(above);
    if (found != entries.end())
      return found->second.empty() ? "" : found->second + path.substr(above.size());
  }
  return with_root(path);
}

void push_parts(std::vector<std::string>& stack, const std::string& path) {
  std::vector<std::string> parts;
  boost::split(parts, path, [](char c) { return c == '/'; });
  std::erase(parts, "");
  stack.insert(stack.end(), parts.rbegin(), parts.rend());
}

void look_at(Place& place) {
  place.status = {};
  if (!place.real.empty() && lstat(place.real.c_str(), &place.status) != 0 && errno != ENOENT)
    fail_with(errno);
}

// /proc has links to pipes and deleted files, which only the kernel can follow.
bool is_beyond_reach(const std::string& link, const std::string& target) {
  return is_within(link, "/proc") &&
         (target.starts_with('/') ? target.ends_with(" (deleted)")
                                  : target.find(':') != std::string::npos);
}

bool is_there(const std::string& real) { return fs::exists(fs::symlink_status(real)); }

// The launch may see a folder where there really is a file, or a link that leads somewhere else.
bool can_be_a_folder(std::string real) {
  for (; !real.empty(); real = folder_of(real)) {
    if (is_there(real) && !fs::is_directory(fs::symlink_status(real))) return false;
  }
  return true;
}

}  // namespace

void fail_with(int error) { throw std::system_error(error, std::generic_category()); }

PrivateView::PrivateView(const Store& store, const Sandbox& sandbox, const Caches& caches,
                         DirtyTable dirty)
    : store_(store),
      checkpoints_(store.on_disk()),
      project_(sandbox.real_start),
      caches_(caches),
      dirty_(dirty) {
  for (const auto& path : sandbox.writable) shared_.push_back(without_root(path));
  // Only inodes are marked dirty. Names would send every read of the data through the tracer.
  std::vector marked{store.on_disk(), store.in_memory()};
  for (const auto& link : sandbox.linked_folders) {
    std::error_code gone;
    const auto target = fs::canonical(link, gone);
    if (gone) continue;
    changes_[link] = target;
    seen_as_[target] = link;
    links_[target] = link;
    marked.push_back(link);
    if (const auto relative = link.lexically_relative(sandbox.start);
        target == sandbox.real_start / relative)
      dirty_.add(DirtyTable::key_of(relative.native()), DirtyTable::linked_folder);
  }
  for (const auto& [name, contents] : sandbox.substitutes) {
    changes_[name] = contents;
    marked.push_back(name);
  }
  for (const auto& path : marked) {
    if (struct stat status{}; lstat(path.c_str(), &status) == 0)
      dirty_.add(status.st_ino, DirtyTable::inode);
  }
}

std::string PrivateView::real_of(const std::string& seen) const {
  return translated(changes_, seen);
}
std::string PrivateView::seen_as(const std::string& real) const {
  return without_root(translated(seen_as_, without_root(real)));
}

bool PrivateView::is_own(const std::string& real) const {
  return is_within(real, store_.on_disk().native()) ||
         is_within(real, store_.in_memory().native()) || checkpoints_.holds(real);
}

bool PrivateView::is_shared(const std::string& path) const {
  const auto holds = [&](std::string_view folder) { return is_within(path, folder); };
  return holds("/proc") || holds("/sys") || (holds("/dev") && !holds(shared_memory)) ||
         std::ranges::any_of(shared_, holds);
}

bool PrivateView::is_writable(const std::string& real) const {
  return !real.empty() &&
         (is_own(real) || is_shared(real) || added_.contains(real) || caches_.may_change(real));
}

// Returns whether a new file of this name goes to the real disk, and not to the store.
bool PrivateView::may_keep(const std::string& seen, mode_t type) const {
  if (is_shared(seen)) return true;
  // In a real folder that the launch has renamed, the file would be seen under two names.
  return caches_.may_add(seen, type) && seen_as(seen) == translated(links_, seen) &&
         can_be_a_folder(folder_of(seen)) && (!is_there(seen) || is_writable(seen));
}

// A folder enters a cache only if all that it holds belongs there too.
bool PrivateView::may_keep_as(const Place& from, const std::string& seen) const {
  if (!may_keep(seen, from.status.st_mode)) return false;
  if (!from.is_folder()) return true;
  return std::ranges::all_of(fs::recursive_directory_iterator(from.real), [&](const auto& entry) {
    Place inside{.real = entry.path()};
    look_at(inside);
    return caches_.may_add(seen + inside.real.substr(from.real.size()), inside.status.st_mode);
  });
}

Place PrivateView::find(pid_t thread, const std::string& start, const std::string& path,
                        bool follow) const {
  Place place;
  const auto go_to = [&](std::string seen) {
    place.seen = std::move(seen);
    place.real = real_of(place.seen);
    place.diverted |= place.real != with_root(place.seen);
    look_at(place);
  };
  std::vector<std::string> parts;
  push_parts(parts, path);
  go_to(path.starts_with('/') ? "" : seen_as(start));
  place.diverted |= !path.starts_with('/') && place.real != start;
  for (int links = 0; !parts.empty();) {
    if (!place.is_folder()) fail_with(place.exists() ? ENOTDIR : ENOENT);
    auto part = std::move(parts.back());
    parts.pop_back();
    if (place.seen == "/proc" && (part == "self" || part == "thread-self") && !parts.empty())
      part = std::to_string(thread);
    go_to(part == "."    ? place.seen
          : part == ".." ? folder_of(place.seen)
                         : place.seen + '/' + part);
    if (!S_ISLNK(place.status.st_mode) || (parts.empty() && !follow)) continue;
    if (++links > most_links) fail_with(ELOOP);
    const auto target = fs::read_symlink(place.real).string();
    if (is_beyond_reach(place.seen, target)) continue;
    push_parts(parts, target.starts_with('/') && is_within(place.seen, "/proc") ? seen_as(target)
                                                                                : target);
    place.diverted |= is_within(place.seen, "/proc") && is_own(target);
    go_to(target.starts_with('/') ? "" : folder_of(place.seen));
  }
  if (path.ends_with('/') && place.exists() && !place.is_folder()) fail_with(ENOTDIR);
  return place;
}

std::optional<timespec> PrivateView::changed_at(const std::string& seen_folder) const {
  const auto found = changed_folders_.find(seen_folder);
  return found == changed_folders_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<FolderEntry> PrivateView::list(const std::string& seen_folder) const {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(real_of(seen_folder).c_str()), closedir);
  if (!folder) fail_with(errno);
  const auto inside = seen_folder + '/';
  std::vector<FolderEntry> entries;
  while (const auto* entry = readdir(folder.get())) {
    if (!changes_.contains(inside + entry->d_name) && !belongs_to_sandbox(entry->d_name))
      entries.push_back({entry->d_name, entry->d_ino, entry->d_type});
  }
  for (auto change = changes_.lower_bound(inside);
       change != changes_.end() && change->first.starts_with(inside); ++change) {
    struct stat status{};
    if (folder_of(change->first) != seen_folder || lstat(change->second.c_str(), &status) != 0)
      continue;
    entries.push_back({name_of(change->first), status.st_ino,
                       static_cast<unsigned char>(IFTODT(status.st_mode))});
  }
  return entries;
}

void PrivateView::record(const std::string& seen, const std::string& real) {
  const auto folder = folder_of(seen);
  struct stat status{};
  if (lstat((real_of(folder) + '/' + name_of(seen)).c_str(), &status) == 0) {
    dirty_.add(DirtyTable::key_of(name_of(seen)), DirtyTable::name);
    dirty_.add(status.st_ino, DirtyTable::inode);
  }
  if (stat(real_of(folder).c_str(), &status) == 0)
    dirty_.add(status.st_ino, DirtyTable::changed_folder);
  clock_gettime(CLOCK_REALTIME, &changed_folders_[folder]);
  auto& entry = changes_[seen];
  if (const auto before = seen_as_.find(entry); before != seen_as_.end() && before->second == seen)
    seen_as_.erase(before);
  entry = real;
  if (!real.empty()) seen_as_[real] = seen;
}

void PrivateView::move_added(const std::string& from, const std::string& to) {
  added_.erase(from);
  for (auto path = added_.lower_bound(from + '/'); path != added_.end() && is_within(*path, from);
       path = added_.erase(path)) {
    if (!is_own(to)) added_.insert(to + path->substr(from.size()));
  }
}

PrivateView::Paths PrivateView::take_changes_inside(const std::string& seen_folder) {
  Paths taken;
  const auto inside = seen_folder + '/';
  for (auto change = changes_.lower_bound(inside);
       change != changes_.end() && change->first.starts_with(inside);) {
    taken[change->first.substr(seen_folder.size())] = change->second;
    seen_as_.erase(change->second);
    change = changes_.erase(change);
  }
  return taken;
}

// A script may well count on a refusal, to try the next folder on its list.
void PrivateView::check_folder_of(const Place& place) const {
  if (place.seen.empty()) fail_with(EBUSY);
  check(access(real_of(folder_of(place.seen)).c_str(), W_OK | X_OK));
}

fs::path PrivateView::checkpoint_store_for(const Place& place) {
  if (project_.empty() || is_within(place.seen, shared_memory)) return {};
  auto folder = folder_of(place.seen);
  while (!folder.empty() && is_own(real_of(folder))) folder = folder_of(folder);
  const auto real = real_of(folder);
  // A checkout in the cache stands for the project, so both sides write to the project's disk.
  static const auto cache = resolved(cache_folder());
  return checkpoints_.folder_for(name_of(place.seen),
                                 is_inside(real, cache) ? project_ : fs::path(real));
}

void PrivateView::move_into(Place& place, const fs::path& folder) {
  place.real = folder / ('~' + std::to_string(++names_given_));
  place.diverted = true;
}

void PrivateView::move_into_store(Place& place, bool in_memory) {
  in_memory |= is_within(place.seen, shared_memory);
  move_into(place, in_memory ? store_.in_memory() : store_.on_disk());
}

void PrivateView::prepare_create(Place& place, mode_t type) {
  if (may_keep(place.seen, type) && (place.real == place.seen || !is_there(place.seen))) {
    if (!is_shared(place.seen)) added_.insert(place.seen);
    if (place.real == place.seen) return;
    // The launch may have made the folders above it, which are private.
    fs::create_directories(with_root(folder_of(place.seen)));
    place.real = place.seen;
    place.diverted = true;
    record(place.seen, place.real);
    return;
  }
  if (is_own(place.real) || is_shared(place.real)) return;
  check_folder_of(place);
  move_into_store(place, false);
  record(place.seen, place.real);
}

void PrivateView::prepare_socket(Place& place) {
  if (is_shared(place.seen) && is_shared(place.real)) return;
  check_folder_of(place);
  move_into_store(place, true);
  record(place.seen, place.real);
}

void PrivateView::prepare_file(Place& place) {
  prepare_create(place, S_IFREG);
  if (!is_own(place.real)) return;
  if (const auto folder = checkpoint_store_for(place); !folder.empty()) {
    move_into(place, folder);
    record(place.seen, place.real);
  }
}

// A hard link cannot leave its file system.
void PrivateView::prepare_link(const Place& from, Place& to) {
  prepare_create(to, S_ISLNK(from.status.st_mode) ? S_IFLNK : S_IFREG);
  if (!is_own(to.real) || !checkpoints_.holds(from.real)) return;
  move_into(to, folder_of(from.real));
  record(to.seen, to.real);
}

void PrivateView::copy_up(Place& place, bool with_contents) {
  if (is_writable(place.real)) return;
  const auto original = place.real;
  const auto folder = with_contents ? fs::path() : checkpoint_store_for(place);
  folder.empty() ? move_into_store(place, false) : move_into(place, folder);
  if (with_contents) {
    copy_sparsely(original, place.real);
  } else {
    check(mknod(place.real.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0));
  }
  const std::array times{place.status.st_atim, place.status.st_mtim};
  check(utimensat(AT_FDCWD, place.real.c_str(), times.data(), AT_SYMLINK_NOFOLLOW));
  const mode_t as_before =
      access(original.c_str(), W_OK) == 0 && place.status.st_uid != geteuid() ? S_IWUSR : 0;
  // On a symlink, chmod would change the original that it points to.
  if (!S_ISLNK(place.status.st_mode))
    check(chmod(place.real.c_str(), place.status.st_mode | as_before));
  record(place.seen, place.real);
}

void PrivateView::remove(const Place& place) {
  check_folder_of(place);
  if (place.is_folder() && list(place.seen).size() > 2) fail_with(ENOTEMPTY);
  // A folder that looks empty may hold files that the launch has moved out of a cache.
  take_changes_inside(place.seen);
  const bool hides_some = place.is_folder() && !is_own(place.real) && !fs::is_empty(place.real);
  const bool really = is_writable(place.real) && !hides_some;
  if (really) {
    check(std::remove(place.real.c_str()));
    added_.erase(place.real);
  }
  if (!really || changes_.contains(place.seen)) record(place.seen, "");
}

void PrivateView::rename(const Place& from, Place to) {
  if (from.status.st_ino == to.status.st_ino && from.status.st_dev == to.status.st_dev) return;
  if (is_within(to.seen, from.seen)) fail_with(EINVAL);
  if (is_within(from.seen, to.seen)) fail_with(ENOTEMPTY);
  if (to.exists() && to.is_folder() != from.is_folder())
    fail_with(to.is_folder() ? EISDIR : ENOTDIR);
  if (to.is_folder() && list(to.seen).size() > 2) fail_with(ENOTEMPTY);
  check_folder_of(from);
  check_folder_of(to);
  const auto after = changes_.lower_bound(from.seen + '/');
  const bool mixed = after != changes_.end() && is_within(after->first, from.seen);
  if (mixed && is_shared(to.seen)) fail_with(EXDEV);  // Programs then copy file by file.
  // What leaves the private view has to take its bytes along. A file of the user's never enters a
  // cache that way, because no cache's program would put it there.
  const bool leaves =
      is_shared(to.seen) || (!mixed && is_writable(from.real) && may_keep_as(from, to.seen));
  const bool movable = (is_own(from.real) && !checkpoints_.holds(from.real)) ||
                       (!mixed && added_.contains(from.real));

  bool gone = false;
  take_changes_inside(to.seen);
  if (leaves || movable) {
    if (!leaves && !is_own(to.real)) to.real.clear();
    prepare_create(to, leaves ? from.status.st_mode : 0);
    gone = is_writable(from.real) && std::rename(from.real.c_str(), to.real.c_str()) == 0;
    if (!gone) {
      fs::remove(to.real);
      copy_sparsely(from.real, to.real);
      gone = movable && fs::remove_all(from.real) > 0;
    }
    if (gone) move_added(from.real, to.real);
  } else {
    if (is_own(to.real)) std::remove(to.real.c_str());
    record(to.seen, from.real);
  }
  for (const auto& [rest, real] : take_changes_inside(from.seen)) record(to.seen + rest, real);
  if (!gone || changes_.contains(from.seen)) record(from.seen, "");
}

}  // namespace trainbench::inline sys
