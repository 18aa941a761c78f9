// Describes the parts of the host that affect timings. Nothing here reads a host or user name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

namespace trainbench::inline sys {

// Adds the host's details to what a worker reported, and returns the machine's name.
std::string describe_host(std::map<std::string, std::string>& details, std::int64_t threads);

// The C library and the GPU driver are part of the machine: old code cannot bring its own.
bool belongs_to_machine(const std::filesystem::path& library);

// Returns the free memory, within the limit of this process's cgroup if it has one.
std::uint64_t available_memory_bytes(const std::filesystem::path& root = "/");

// Blocks for a quarter of a second, and returns the share of all cores that was busy meanwhile.
double busy_share();

}  // namespace trainbench::inline sys
