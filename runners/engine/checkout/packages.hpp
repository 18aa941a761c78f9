// Installed Python packages, as their files in site-packages show them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline engine {

struct Package {
  std::filesystem::path site;  // the site-packages folder
  std::string name;            // as it is imported: "torch", or "google.protobuf"
  std::filesystem::path path;  // its folder, or its one file
  auto operator<=>(const Package&) const = default;
};

// Nothing for a file that is not installed.
std::optional<Package> package_of(const std::filesystem::path& file);

// The site-packages or dist-packages folder that holds a file, if any does.
std::optional<std::filesystem::path> site_of(const std::filesystem::path& file);

// What a .dist-info folder's RECORD lists, as paths from the site.
std::vector<std::string> files_of_distribution(const std::filesystem::path& dist_info);

bool is_installed(const std::filesystem::path& site, const std::string& name);

// "VERSION HASH", where the hash covers every Python file, so that a patch in place shows too.
const std::string& identity_of(const Package& package);

// "tqdm (4.66.1 -> 4.67.0)", or just the name if the version is the same.
std::string describe_change(const std::string& name, const std::string& before,
                            const std::string& after);

}  // namespace trainbench::inline engine
