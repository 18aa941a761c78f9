// Traces as cases. Users' files and those that workers record come through the same reader.
#pragma once

#include <filesystem>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Whether the path is a trace, or a folder that holds some.
bool holds_traces(const std::filesystem::path& path);

// A file, or a folder with one for each rank, whose slowest rank is then the case.
CaseResult read_traces(const std::filesystem::path& path);

// What to bear in mind when two traces are compared.
std::string caution_for(const CaseResult& before, const CaseResult& after);

// Adds what only a trace can show to a profile that a worker has counted.
void add_trace(const std::filesystem::path& file, Profile& profile);

}  // namespace trainbench::inline analysis
