// Identifies installed Python packages by their files in site-packages.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline engine {

struct Package {
  std::filesystem::path site;  // The site is the site-packages folder.
  std::string name;  // Python imports it by this name, such as "torch" or "google.protobuf".
  std::filesystem::path path;  // The path names its folder, or its only file.
  auto operator<=>(const Package&) const = default;
};

// Returns nothing for a file that is not installed.
std::optional<Package> package_of(const std::filesystem::path& file);

// Returns the site-packages or dist-packages folder that contains the file, if any.
std::optional<std::filesystem::path> site_of(const std::filesystem::path& file);

// Returns the files in a .dist-info folder's RECORD, relative to the site.
std::vector<std::string> files_of_distribution(const std::filesystem::path& dist_info);

bool is_installed(const std::filesystem::path& site, const std::string& name);

// Returns "VERSION HASH". The hash covers every Python file, so a patch in place shows too.
const std::string& identity_of(const Package& package);

// Returns "tqdm (4.66.1 -> 4.67.0)", or just the name if the version is the same.
std::string describe_change(const std::string& name, const std::string& before,
                            const std::string& after);

}  // namespace trainbench::inline engine
