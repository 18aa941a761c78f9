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

// The most that the largest member has ever held, and what each of the others holds for itself
// now. Adding up their resident sizes would count again all that a forked loader shares.
double peak_resident_bytes(const std::vector<TreeMember>& tree);

// False once every thread of the process has stopped or ended.
bool is_running(pid_t pid);

// Whether it has a file lock, for which another copy of it would wait.
bool holds_lock(pid_t pid);

// The program and the shared libraries that a process has mapped.
std::set<std::filesystem::path> mapped_code(pid_t pid);

}  // namespace trainbench::inline sys
