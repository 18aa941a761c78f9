// People hand `bench` the files of other profilers and benchmark tools. This says what one is.
#pragma once

#include <filesystem>

namespace trainbench::inline analysis {

// Throws InputError, with what to do instead, if the file is of a known kind that bench cannot
// read.
void refuse_other_tools_file(const std::filesystem::path& path);

}  // namespace trainbench::inline analysis
