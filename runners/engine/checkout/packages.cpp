#include "runners/engine/checkout/packages.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <boost/algorithm/string.hpp>

#include "runners/system/files/digest.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// Import names are taken from the paths in RECORD, since `import yaml` comes from PyYAML.
std::map<std::string, std::set<std::string>> versions_in(const fs::path& site) {
  std::map<std::string, std::set<std::string>> versions;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(site, unreadable)) {
    if (entry.path().extension() != ".dist-info") continue;
    const auto stem = entry.path().stem().string();
    const auto dash = stem.rfind('-');
    if (dash == std::string::npos) continue;
    const auto version = stem.substr(dash + 1);
    versions[boost::to_lower_copy(stem.substr(0, dash))].insert(version);
    for (const auto& file : files_of_distribution(entry)) {
      // A stray file in another's folder does not make that folder this distribution's.
      const auto name = file.ends_with("/__init__.py")        ? file.substr(0, file.rfind('/'))
                        : file.find('/') == std::string::npos ? file.substr(0, file.find('.'))
                                                              : "";
      if (!name.empty()) versions[boost::replace_all_copy(name, "/", ".")].insert(version);
    }
  }
  return versions;
}

std::string version_of(const Package& package) {
  static std::map<fs::path, std::map<std::string, std::set<std::string>>> known;
  if (!known.contains(package.site)) known[package.site] = versions_in(package.site);
  const auto& versions = known[package.site][package.name];
  return versions.empty() ? "unknown" : fmt::format("{}", fmt::join(versions, "+"));
}

std::string hash_of(const Package& package) {
  if (!fs::is_directory(package.path)) return digest_of_file(package.path);
  std::map<std::string, std::string> hashes;
  for (const auto& entry : fs::recursive_directory_iterator(
           package.path, fs::directory_options::skip_permission_denied)) {
    if (entry.path().extension() != ".py" || !entry.is_regular_file()) continue;
    hashes[entry.path().native().substr(package.path.native().size())] = digest_of_file(entry);
  }
  return digest(fmt::format("{}", hashes));
}

}  // namespace

std::optional<Package> package_of(const fs::path& file) {
  std::optional<Package> package;
  fs::path path;
  bool whole = false;
  for (const auto& part : file) {
    path /= part;
    if (part == "site-packages" || part == "dist-packages") {
      package = {.site = path};
      whole = false;
    } else if (package && !whole) {
      // A folder with no __init__.py is a namespace, which several distributions share.
      const auto& name = part.native();
      package->name += (package->name.empty() ? "" : ".") + name.substr(0, name.find('.'));
      package->path = path;
      whole = path == file ? file.extension() == ".py" : fs::exists(path / "__init__.py");
    }
  }
  return whole ? package : std::nullopt;
}

std::optional<fs::path> site_of(const fs::path& file) {
  constexpr std::string_view ending = "-packages/";
  const auto at = file.native().rfind(ending);
  if (at == std::string::npos) return std::nullopt;
  return file.native().substr(0, at + ending.size() - 1);
}

std::vector<std::string> files_of_distribution(const fs::path& dist_info) {
  std::vector<std::string> files;
  boost::split(files, text_if_there(dist_info / "RECORD"), boost::is_any_of("\n"));
  for (auto& line : files) line = line.substr(0, line.find(','));
  return files;
}

bool is_installed(const fs::path& site, const std::string& name) {
  const auto path = site / boost::replace_all_copy(name, ".", "/");
  std::error_code unreadable;
  return fs::exists(path / "__init__.py", unreadable) ||
         fs::exists(path.string() + ".py", unreadable);
}

const std::string& identity_of(const Package& package) {
  static std::map<Package, std::string> known;
  auto& identity = known[package];
  if (identity.empty()) identity = version_of(package) + " " + hash_of(package);
  return identity;
}

std::string describe_change(const std::string& name, const std::string& before,
                            const std::string& after) {
  const auto version = [](const std::string& identity) {
    return identity.substr(0, identity.find(' '));
  };
  if (version(before) == version(after)) return name;
  return fmt::format("{} ({} -> {})", name, version(before), version(after));
}

}  // namespace trainbench::inline engine
