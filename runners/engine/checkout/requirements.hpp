// Reads the Python packages that a checkout asks for, as lines that pip takes.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace trainbench::inline engine {

// This is one requirements file, one lock file, or one list of a pyproject.toml.
struct RequirementList {
  std::filesystem::path file;  // It is relative to the root.
  bool is_main = false;        // Every user installs this list, and not only some.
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
