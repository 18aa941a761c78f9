// An ignored module is shared by both sides, which is wrong if it was generated from a file that
// has changed. Nothing records where it came from, so this goes by the names that files mention.
#pragma once

#include <filesystem>
#include <set>

#include "runners/engine/checkout/changed_files.hpp"

namespace trainbench::inline engine {

// Returns the changed file that the module seems to be made from, or an empty path. The files that
// the job has `loaded` only use the module. All paths are relative to the root.
std::filesystem::path changed_origin_of(const std::filesystem::path& module,
                                        const std::filesystem::path& root,
                                        const ChangedFiles& files,
                                        const std::set<std::filesystem::path>& loaded);

}  // namespace trainbench::inline engine
