// What /proc says about a worker and everything it started.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <set>
#include <vector>

namespace trainbench::inline sys {

struct TreeMember {
  pid_t pid = 0;
  pid_t group = 0;
  std::uint64_t resident_bytes = 0;
};

// Parents come before their children.
std::vector<TreeMember> descendants_of(pid_t root);

// Returns the largest member's peak RSS plus the private dirty memory of the others. A sum of their
// RSS would count the pages that forked loaders share many times over.
double peak_resident_bytes(const std::vector<TreeMember>& tree);

// Returns false once every thread of the process has stopped or ended.
bool is_running(pid_t pid);

// Returns whether the process holds a file lock, which would block another copy of it.
bool holds_lock(pid_t pid);

// Returns the program and the shared libraries that a process has mapped.
std::set<std::filesystem::path> mapped_code(pid_t pid);

}  // namespace trainbench::inline sys
