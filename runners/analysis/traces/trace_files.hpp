// Reads traces as cases. Users' files and those that workers record come through the same reader.
#pragma once

#include <filesystem>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Returns whether the path is a trace, or a folder that holds some.
bool holds_traces(const std::filesystem::path& path);

// Reads a file, or a folder with one for each rank. The slowest rank then becomes the case.
CaseResult read_traces(const std::filesystem::path& path);

// Returns what to bear in mind when these two traces are compared.
std::string caution_for(const CaseResult& before, const CaseResult& after);

// Adds what only a trace can show to a profile that a worker has counted.
void add_trace(const std::filesystem::path& file, Measurement& side);

}  // namespace trainbench::inline analysis
