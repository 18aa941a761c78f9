// Installing a project may put its compiled extensions into site-packages, even with `pip install
// -e`. Every commit then loads the same build. Installers record where a distribution came from in
// its direct_url.json (PEP 610), and what it holds in its RECORD.
#pragma once

#include <filesystem>

namespace trainbench::inline engine {

bool is_installed_extension_of(const std::filesystem::path& root,
                               const std::filesystem::path& library);

}  // namespace trainbench::inline engine
