// The files that git tracks today under a name that an old commit does not have.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

namespace trainbench {

// Each of `files` that the old checkout's commit lacks, with the name that it had there. That is
// empty for a new file. The paths given are absolute, and those returned are from the root.
std::map<std::filesystem::path, std::filesystem::path> arrivals_among(
    const std::vector<std::filesystem::path>& files, const std::filesystem::path& root,
    const std::filesystem::path& checkout);

}  // namespace trainbench
