// Judges results that are already on disk.
#pragma once

#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

// Each side is a file, or a folder with a file for each launch. `out` may be empty.
Record compare_files(const std::string& before, const std::string& after,
                     const GateOptions& options, const std::filesystem::path& out);

// Merges a run's shards into one record, and saves it in `out`. An absent file is a lost shard.
Record merge_files(const std::vector<std::string>& shards, const std::filesystem::path& out,
                   const std::filesystem::path& baselines);

}  // namespace trainbench::inline engine
