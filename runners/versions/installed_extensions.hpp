// Installing a project may put its compiled extensions into site-packages, even with `pip install
// -e`. Every commit then loads the same build. Installers record where a distribution came from in
// its direct_url.json (PEP 610), and what it holds in its RECORD.
#pragma once

#include <filesystem>
#include <optional>

namespace trainbench {

// If this library was installed from the project at `root`: a source file of a compiled language,
// as a path from the root, that the old checkout has another version of than today's.
std::optional<std::filesystem::path> changed_source_of(const std::filesystem::path& library,
                                                       const std::filesystem::path& root,
                                                       const std::filesystem::path& checkout);

}  // namespace trainbench
