// Finds the files that git tracks today under a name that an old commit does not have.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {

// Maps each of `files` that the old commit lacks to its name there, which is empty for a new file.
// The paths given are absolute, and those returned are relative to the root.
std::map<std::filesystem::path, std::filesystem::path> added_files_among(
    const std::vector<std::filesystem::path>& files, const Repository& head,
    const std::filesystem::path& checkout);

// Returns the commit that added the file, if the file has changed since.
std::optional<std::string> added_and_then_changed(const std::filesystem::path& name,
                                                  const Repository& head,
                                                  const std::filesystem::path& checkout);

}  // namespace trainbench::inline engine
