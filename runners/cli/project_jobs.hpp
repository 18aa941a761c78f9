// Fills a command's options from the project file, where the user has named nothing to measure.
#pragma once

#include "runners/cli/commands.hpp"
#include "runners/engine/targets/job_at_commit.hpp"

namespace trainbench::inline cli {

// Where bench was started. Using a project's jobs moves it to the project's folder.
const std::filesystem::path& starting_folder();
// A path as the user should see it, from there.
std::string from_start(const std::filesystem::path& path);

// The project's folder of baselines, or else the nearest one.
std::string usual_baselines();

// Empty unless these options are those of a project's job.
JobFinder job_finder(const WorkerOptions& options);

bool was_typed(const std::string& flag, const RunOptions& options);
bool names_what_to_measure(const RunOptions& options);

// One for each job that --job chooses, or for every job; what was typed wins over the file. Where
// something else is named, or there is no project, just `typed`.
std::vector<RunOptions> with_project_jobs(const RunOptions& typed);

// For the commands that take a script, and only one job.
void take_projects_script(const std::string& job, WorkerOptions& worker,
                          std::vector<std::string>& axes, std::string& out);

}  // namespace trainbench::inline cli
