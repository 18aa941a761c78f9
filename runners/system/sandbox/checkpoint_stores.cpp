#include "runners/system/sandbox/checkpoint_stores.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "runners/system/files/files.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view list_of_folders = "checkpoint-stores";

// The extension need not be the last one, as in "last.pt.tmp" and "model.pth.tar".
bool names_a_checkpoint(const std::string& name) {
  constexpr std::array extensions{".pt.",     ".pth.",   ".ckpt.", ".safetensors.", ".bin.",
                                  ".distcp.", ".keras.", ".h5.",   ".msgpack.",     ".npz."};
  return std::ranges::any_of(extensions, [ended = name + '.'](const char* extension) {
    return ended.find(extension) != std::string::npos;
  });
}

dev_t device_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_dev : 0;
}

// The user's folder keeps its time of modification, which tools such as make go by.
void keeping_the_time_of(const fs::path& folder, const auto& change) {
  std::error_code failed;
  const auto before = fs::last_write_time(folder, failed);
  change();
  if (!failed) fs::last_write_time(folder, before, failed);
}

}  // namespace

CheckpointStores::CheckpointStores(fs::path store)
    : store_(std::move(store)), folders_{{device_of(store_), ""}} {}

fs::path CheckpointStores::folder_for(const std::string& name, const fs::path& destination) {
  if (!names_a_checkpoint(name)) return {};
  const auto [entry, is_new] = folders_.try_emplace(device_of(destination));
  if (!is_new) return entry->second;
  const auto folder = destination / ('.' + store_.filename().string());
  // The link comes first, so that no folder ever exists that nothing would delete.
  std::error_code failed;
  fs::create_directory(store_ / list_of_folders, failed);
  fs::create_symlink(folder, store_ / list_of_folders / std::to_string(entry->first), failed);
  if (failed) return {};
  keeping_the_time_of(destination, [&] {
    if (mkdir(folder.c_str(), S_IRWXU) == 0) entry->second = folder;
  });
  if (!entry->second.empty()) std::ofstream(folder / ".gitignore") << "*\n";
  return entry->second;
}

bool CheckpointStores::holds(const std::string& real) const {
  return std::ranges::any_of(folders_, [&](const auto& entry) {
    return !entry.second.empty() && is_inside(real, entry.second);
  });
}

void CheckpointStores::remove_those_of(const fs::path& store) {
  std::error_code failed;
  for (const auto& link : fs::directory_iterator(store / list_of_folders, failed)) {
    const auto folder = fs::read_symlink(link, failed);
    if (folder.filename() != '.' + store.filename().string()) continue;
    keeping_the_time_of(folder.parent_path(), [&] { fs::remove_all(folder, failed); });
  }
}

}  // namespace trainbench::inline sys
