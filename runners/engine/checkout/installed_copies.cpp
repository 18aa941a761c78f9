#include "runners/engine/checkout/installed_copies.hpp"

#include <map>

#include "runners/engine/checkout/git.hpp"
#include "runners/engine/checkout/packages.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

using Modules = std::multimap<std::string, fs::path>;

// Indexes each module by every name it could be installed as: src/pkg/a.py, pkg/a.py and a.py.
const Modules& tracked_modules(const fs::path& root) {
  static std::map<fs::path, Modules> known;
  const auto [entry, added] = known.try_emplace(root);
  if (!added) return entry->second;
  for (const auto& path : git(root, {"ls-files", "--", "*.py"}).lines) {
    entry->second.emplace(path, path);
    for (auto slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1))
      entry->second.emplace(path.substr(slash + 1), path);
  }
  return entry->second;
}

}  // namespace

std::optional<fs::path> changed_original_of(const fs::path& installed, const fs::path& root,
                                            const fs::path& checkout) {
  const auto site = site_of(installed);
  if (!site) return std::nullopt;
  auto [module, last] = tracked_modules(root).equal_range(installed.lexically_relative(*site));
  for (; module != last; ++module) {
    const auto copy = text_if_there(installed);
    const auto head = text_if_there(root / module->second);
    const auto then = text_if_there(checkout / module->second);
    if (!copy.empty() && head != then && (copy == head || copy == then)) return module->second;
  }
  return std::nullopt;
}

}  // namespace trainbench::inline engine
