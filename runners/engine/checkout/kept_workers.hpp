// Caches the workers that earlier runs used, so that a baseline's code can run again.
//
// An entry is a folder named by a hash of the program and its arguments. It holds a copy of the
// program, the command that starts the copy, and a pin for each baseline that rests on it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "runners/system/process/process.hpp"

namespace trainbench::inline engine {

inline constexpr std::size_t max_unpinned_workers = 16;

struct KeptWorker {
  std::string name;
  Command command;
  std::shared_ptr<Descriptor> lease;  // No other run evicts the entry while this lives.
};

// `program` is the file that holds the worker's code. Nothing is kept unless the command names it.
std::optional<KeptWorker> keep_worker(const Command& command, const std::filesystem::path& program);

std::optional<KeptWorker> find_kept_worker(const std::string& name);

// Keeps the entry for as long as this baseline file mentions it. Returns false if it is not cached.
bool pin_worker(const std::string& name, const std::filesystem::path& baseline);

// Deletes the least recently used folders beyond `limit`, except leased and spared ones. Call it
// with `folder` locked.
void evict_oldest(const std::filesystem::path& folder, std::size_t limit,
                  bool (*spared)(const std::filesystem::path&));

}  // namespace trainbench::inline engine
