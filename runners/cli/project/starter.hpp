// Writes the files with which `bench init` starts a project. An existing file is never replaced.
#pragma once

#include "runners/cli/project/project.hpp"
#include "runners/cli/project/workflow.hpp"

namespace trainbench::inline cli {

struct Started {
  std::vector<std::string> lines;  // These tell the user what was done with each file.
  std::vector<std::filesystem::path> written;
};

// The project file goes into the current folder, and the workflow into `repository`.
Started start_project(const ProjectJob& job, const Workflow& workflow,
                      const std::filesystem::path& repository);

}  // namespace trainbench::inline cli
