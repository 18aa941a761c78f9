// Finds and reads result files: our records, and Google Benchmark's JSON.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Returns each path that is a file, and the JSON files under each folder, without repeats.
std::vector<std::filesystem::path> result_files(const std::vector<std::string>& paths);

// Both throw InputError; the first adds the file's name.
Record read_result_file(const std::filesystem::path& path);
Record parse_results(std::string text);

// Passes each record to `take` in order. It holds only a few at a time, as a history may be large.
void read_each(const std::vector<std::filesystem::path>& files,
               const std::function<void(const std::filesystem::path&, const Record&)>& take);

}  // namespace trainbench::inline analysis
