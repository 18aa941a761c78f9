// A hash table, in a mapped file, through which the tracer tells preload.cpp which original files
// the launch no longer sees unchanged. A collision only costs time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace trainbench::inline sys {

// The seccomp filter lets a read skip the tracer if its sixth argument is this token.
inline constexpr std::uint32_t preload_token = 0x7b5ac0de;

struct DirtyTable {
  static constexpr const char* variable = "TRAINBENCH_MARKS";  // Its value is the file's path.
  static constexpr std::size_t size = std::size_t{1} << 20;
  enum Kind : std::uint8_t { name = 1, inode = 2, changed_folder = 4, linked_folder = 8 };
  // A linked folder is marked by its path from the launch's first folder. These name that folder,
  // and the one in which the same paths lead to the data with no link on the way.
  static constexpr const char* start_variable = "TRAINBENCH_START";
  static constexpr const char* real_start_variable = "TRAINBENCH_START_TWIN";

  volatile std::uint8_t* table = nullptr;

  static std::uint64_t key_of(std::string_view text) {
    std::uint64_t key = 0;
    for (const unsigned char c : text) key = key * 131 + c;
    return key;
  }
  [[nodiscard]] volatile std::uint8_t& slot(std::uint64_t key) const {
    return table[key * 0x9e3779b97f4a7c15 >> 44];
  }
  [[nodiscard]] bool has(std::uint64_t key, int kinds) const { return (slot(key) & kinds) != 0; }
  void add(std::uint64_t key, Kind kind) const { slot(key) = slot(key) | kind; }
};

}  // namespace trainbench::inline sys
