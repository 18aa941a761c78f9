// Asks pip or uv about a Python environment, and installs packages beside it. The environment
// itself never changes. Every failure is thrown as InputError.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runners/system/process/process.hpp"

namespace trainbench::inline engine {

// A request consists of the lines of a requirements file.
struct PackageRequest {
  std::set<std::string> options;
  std::set<std::string> lines;
};

class Installer {
 public:
  // `names` are packages that may be importable without being installed, as through PYTHONPATH.
  Installer(std::string python, const std::set<std::string>& names);

  // Returns an empty string for a package that is absent, and "unknown" for one with no metadata.
  [[nodiscard]] std::string version_of(const std::string& name) const;
  // The identity changes with the interpreter and with any installed version.
  [[nodiscard]] const std::string& identity() const { return identity_; }

  // Returns a line for each package that would have to be added or replaced, by its name.
  [[nodiscard]] std::map<std::string, std::string> unmet(const PackageRequest& request) const;
  // Installs exactly these lines, and nothing that they depend on.
  void install(const PackageRequest& request, const std::filesystem::path& target) const;

 private:
  [[nodiscard]] std::vector<std::string> run(const PackageRequest& request,
                                             const std::vector<std::string>& options) const;

  std::string python_;
  std::map<std::string, std::string> versions_;
  std::string identity_;
  std::vector<std::string> command_;
};

}  // namespace trainbench::inline engine
