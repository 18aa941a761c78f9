// The project file is trainbench.toml, or [tool.trainbench] in pyproject.toml.
// docs/reference/formats.md is the reference.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline cli {

inline constexpr const char* project_file_name = "trainbench.toml";

// Each setting means what the flag of that name does.
struct ProjectJob {
  std::string name;
  std::optional<std::string> script;
  std::optional<std::string> command;
  std::optional<std::string> worker;
  std::vector<std::string> suites;
  std::vector<std::string> axes;  // Each has the form NAME=V1,V2.
  std::optional<std::string> filter;
  std::optional<std::string> scale;
  std::optional<std::string> step;
  std::optional<std::string> build;
  std::optional<std::string> environment;
  std::optional<std::string> data;
  std::optional<std::string> device;
  std::optional<std::string> threshold;
  std::map<std::string, double> thresholds;  // The keys are the names of metrics.
  std::optional<std::string> budget;
  std::optional<std::string> timeout;
  std::vector<std::string> allowed_writes;
  int steps = 0;
  int threads = 0;
  bool same_training = false;
  bool allow_uploads = false;
};

struct Project {
  std::filesystem::path file;
  std::filesystem::path baselines;
  std::vector<ProjectJob> jobs;  // They keep the file's order.

  [[nodiscard]] std::filesystem::path root() const { return file.parent_path(); }
};

// Throws InputError.
void check_job_name(const std::string& name);

// Looks in this folder only. Throws InputError.
std::optional<Project> project_at(const std::filesystem::path& folder);

// Returns the project file's folder, even if the file is broken, or else the current folder.
std::filesystem::path project_folder();

// Searches from the current folder upwards, within one repository. Throws InputError.
std::optional<Project> find_project();

}  // namespace trainbench::inline cli
