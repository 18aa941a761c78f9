// A change is judged by the stricter of its own project file and its base's, so that it cannot
// loosen its own gate. Whatever it loosens takes effect once it is merged.
#pragma once

#include <map>

#include "runners/cli/project/project.hpp"

namespace trainbench::inline cli {

// Returns the job with each setting as it judges the change.
ProjectJob stricter_of(const ProjectJob& base, ProjectJob head);

// Returns what the base's job measures and the change's does not, by name, with a phrase for each.
// `head` is null if the job is gone.
std::map<std::string, std::string> lost_from(const ProjectJob& base, const ProjectJob* head);

// Returns a phrase for each new job, and for each setting that differs.
std::vector<std::string> changes_between(const Project& base, const Project& head);

const ProjectJob* job_named(const Project& project, const std::string& name);

}  // namespace trainbench::inline cli
