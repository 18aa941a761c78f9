// `pip install .` copies a project's modules into site-packages, where every commit finds the same
// ones. They are known by their names and contents, whichever tool made the copy.
#pragma once

#include <filesystem>
#include <optional>

namespace trainbench::inline engine {

// Returns the module, relative to the root, that this installed file is a copy of, if that module
// differs between the old checkout and the head's.
std::optional<std::filesystem::path> changed_original_of(const std::filesystem::path& installed,
                                                         const std::filesystem::path& root,
                                                         const std::filesystem::path& checkout);

}  // namespace trainbench::inline engine
