#include "runners/system/sandbox/store.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "runners/system/sandbox/checkpoint_stores.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

// A launch may have left folders that even their owner cannot enter.
void remove_tree(const fs::path& folder) {
  CheckpointStores::remove_those_of(folder);
  std::error_code failed;
  fs::remove_all(folder, failed);
  if (!failed) return;
  for (fs::recursive_directory_iterator entry(folder, failed), end; entry != end;
       entry.increment(failed)) {
    if (entry->symlink_status(failed).type() == fs::file_type::directory)
      chmod(entry->path().c_str(), S_IRWXU);
  }
  fs::remove_all(folder, failed);
}

// Each machine has a folder of its own, because others may not see a lock on a network disk.
fs::path parent_on_disk() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const auto cache_directory = cache_folder() / "writes" / host.data();
  fs::create_directories(cache_directory);
  return fs::canonical(cache_directory);
}

fs::path new_folder_in(const fs::path& cache_directory) {
  const auto long_ago = time(nullptr) - 60;  // A new store is not locked yet.
  for (const auto& entry : fs::directory_iterator(cache_directory)) {
    struct stat status{};
    if (!entry.path().filename().native().starts_with(Store::prefix) ||
        lstat(entry.path().c_str(), &status) != 0)
      continue;
    if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && status.st_ctime < long_ago &&
        try_lock_folder(entry)) {
      remove_tree(entry);
    }
  }
  auto name = (cache_directory / Store::prefix).string() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(),
                            "cannot make a folder in " + cache_directory.string());
  return name;
}

}  // namespace

Store::Store() {
  folders_[0] = new_folder_in(parent_on_disk());
  folders_[1] = new_folder_in(access(fs::path(shared_memory).c_str(), W_OK) == 0
                                  ? fs::canonical(shared_memory)
                                  : on_disk());
}

void Store::lock() { locks_ = {try_lock_folder(on_disk()), try_lock_folder(in_memory())}; }

void Store::remove() const {
  for (const auto& folder : folders_) remove_tree(folder);
}

}  // namespace trainbench::inline sys
