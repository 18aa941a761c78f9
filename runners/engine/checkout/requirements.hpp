// Reads the Python packages that a checkout asks for, as lines that pip takes.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace trainbench::inline engine {

// A list comes from a requirements file, a lock file, or one array of a pyproject.toml.
struct RequirementList {
  std::filesystem::path file;  // The path is relative to the root.
  bool is_main = false;        // Every user installs a main list, whereas others are optional.
  bool is_lock = false;
  std::map<std::string, std::set<std::string>> lines;  // The key is the package's normal name.
  std::set<std::string> options;                       // These say where packages are found.
};

// The key tells the lists of one file apart, and is the same in every checkout.
using Requirements = std::map<std::string, RequirementList>;

// Reads the lists that these folders hold, and those that they include. A folder of wheels that
// `checkout` lacks is looked for in `root`. A file that cannot be parsed gives no list.
Requirements read_requirements(const std::filesystem::path& checkout,
                               const std::set<std::filesystem::path>& folders,
                               const std::filesystem::path& root);

// PEP 503 makes "Typing_Extensions" and "typing-extensions" one package.
std::string normal_name(const std::string& package);

}  // namespace trainbench::inline engine
