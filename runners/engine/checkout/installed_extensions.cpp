#include "runners/engine/checkout/installed_extensions.hpp"

#include <charconv>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "runners/engine/checkout/packages.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

fs::path path_in(std::string_view url) {
  constexpr std::string_view scheme = "file://";
  if (!url.starts_with(scheme)) return {};
  std::string path;
  for (auto at = scheme.size(); at < url.size(); ++at) {
    const bool escaped = url[at] == '%' && at + 2 < url.size();
    unsigned char byte = url[at];
    if (escaped) std::from_chars(&url[at + 1], &url[at + 2] + 1, byte, 16);
    path += static_cast<char>(byte);
    at += escaped ? 2 : 0;
  }
  return path;
}

bool came_from(const fs::path& root, const fs::path& distribution) {
  const auto origin =
      nlohmann::json::parse(text_if_there(distribution / "direct_url.json"), nullptr, false);
  if (!origin.contains("url") || !origin["url"].is_string()) return false;
  std::error_code gone;
  return is_inside(fs::weakly_canonical(path_in(origin["url"].get<std::string>()), gone), root);
}

const std::set<fs::path>& installed_from(const fs::path& root, const fs::path& site) {
  static std::map<std::pair<fs::path, fs::path>, std::set<fs::path>> known;
  const auto [files, added] = known.try_emplace({root, site});
  if (!added) return files->second;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(site, unreadable)) {
    if (entry.path().extension() != ".dist-info" || !came_from(root, entry)) continue;
    for (const auto& file : files_of_distribution(entry)) files->second.insert(site / file);
  }
  return files->second;
}

}  // namespace

bool is_installed_extension_of(const fs::path& root, const fs::path& library) {
  const auto site = site_of(library);
  return site && library.filename().native().find(".so") != std::string::npos &&
         installed_from(root, *site).contains(library);
}

}  // namespace trainbench::inline engine
