// The folders that receive one launch's writes. The supervisor deletes them, not a destructor.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>

#include "runners/system/files/files.hpp"

namespace trainbench::inline sys {

// Programs count on this folder being memory, so what they write there stays in memory.
inline constexpr std::string_view shared_memory = "/dev/shm";

class Store {
 public:
  static constexpr std::string_view prefix = "trainbench-writes-";

  // Also deletes the stores that a power cut or a killed supervisor has left.
  Store();

  [[nodiscard]] const std::filesystem::path& on_disk() const { return folders_[0]; }
  [[nodiscard]] const std::filesystem::path& in_memory() const { return folders_[1]; }

  void lock();  // Marks the store as in use for as long as this process lives.
  void remove() const;

 private:
  std::array<std::filesystem::path, 2> folders_;
  std::array<Descriptor, 2> locks_;
};

}  // namespace trainbench::inline sys
