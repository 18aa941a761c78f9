// The files with which `bench init` starts a project off. Nothing that is there is ever replaced.
#pragma once

#include "runners/cli/project/project.hpp"

namespace trainbench::inline cli {

struct Started {
  std::vector<std::string> lines;  // what was done with each file, for people
  std::vector<std::filesystem::path> written;
};

// The project file goes into the current folder, and the workflow into `repository`.
Started start_project(const ProjectJob& job, const std::filesystem::path& repository);

}  // namespace trainbench::inline cli
