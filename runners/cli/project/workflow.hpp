// The GitHub workflow that `bench init` writes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace trainbench::inline cli {

// A runner fetches trainbench from here. Without a commit it takes the default branch.
struct Source {
  std::string address;
  std::string commit;
};

// Returns where this copy came from. The address is empty if that is unknown.
Source own_source();

struct Workflow {
  bool on_own_gpu = false;
  Source source;
  std::string python = "3.12";
  std::vector<std::string> packages;  // The job loaded these. Each is NAME==VERSION.
};

// Asks the job's interpreter for its version, and for the packages that hold these files.
void add_packages(Workflow& workflow, const std::string& interpreter,
                  const std::vector<std::string>& loaded);

// Returns the commands that install the project in the current folder, a line each.
std::vector<std::string> install_commands(const Workflow& workflow,
                                          const std::filesystem::path& repository);

std::string folder_in_yaml(const std::filesystem::path& repository);
std::string workflow_text(const Workflow& workflow, const std::filesystem::path& repository);

}  // namespace trainbench::inline cli
