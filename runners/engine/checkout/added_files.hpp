// The files that git tracks today under a name that an old commit does not have.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {

// Each of `files` that the old checkout's commit lacks, with the name that it had there. That is
// empty for a new file. The paths given are absolute, and those returned are from the root.
std::map<std::filesystem::path, std::filesystem::path> added_files_among(
    const std::vector<std::filesystem::path>& files, const Repository& today,
    const std::filesystem::path& checkout);

// The commit that added an arrival, if the file is no longer as it was then.
std::optional<std::string> added_and_then_changed(const std::filesystem::path& name,
                                                  const Repository& today,
                                                  const std::filesystem::path& checkout);

}  // namespace trainbench::inline engine
