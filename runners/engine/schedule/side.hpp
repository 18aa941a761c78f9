// A side is one version of the code: how to launch it, and what its launches have shown about it.
#pragma once

#include <filesystem>
#include <memory>

#include "runners/engine/checkout/base_tree.hpp"
#include "runners/engine/schedule/warm_worker.hpp"
#include "runners/model/record/record.hpp"
#include "runners/system/machine/gpu.hpp"

namespace trainbench::inline engine {

struct Side {
  Program program;
  Handshake handshake;
  DataSummary data;
  Origin origin;
  std::optional<Gpu> gpu;
  std::filesystem::file_time_type opened;
  Paths files;                    // It had loaded this code at its first handshake.
  Paths loaded;                   // Any of its launches may add to these.
  std::size_t fingerprinted = 0;  // `origin` covers this many of the loaded files.
  Settings sources;               // Each path keeps the hash that it first had.
  std::map<std::filesystem::path, std::filesystem::file_time_type> written;
  BaseTree tree;
  std::shared_ptr<Descriptor> lease;  // The lease keeps its files in the cache.
  Seconds start_time{};               // The probe took this long.
  unsigned other_gpu_processes = 0;   // They were counted before any worker was live.
  std::shared_ptr<WarmWorker> warm_worker;
};

// Launches the program, and has it read its data. That launch becomes the warm worker.
// Throws InputError if either fails.
Side probe(const Program& program);

// Throws InputError if a file of the side was replaced since the probe. Launches of two builds
// must not pass as launches of one.
void check_unchanged(const Side& side);

}  // namespace trainbench::inline engine
