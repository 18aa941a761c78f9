// Fills a command's options from the project file, where the user has named nothing to measure.
#pragma once

#include "runners/cli/commands.hpp"
#include "runners/engine/targets/job_at_commit.hpp"

namespace trainbench::inline cli {

// Returns the folder where bench was started. Using a project's jobs moves it to the project's.
const std::filesystem::path& starting_folder();
// Returns a path as the user should see it, from the starting folder.
std::string from_start(const std::filesystem::path& path);

// Returns the project's folder of baselines, or else the nearest one.
std::string usual_baselines();

// The finder is empty unless these options are those of a project's job.
JobFinder job_finder(const WorkerOptions& options);

bool was_typed(const std::string& flag, const RunOptions& options);
bool names_what_to_measure(const RunOptions& options);

// Returns options for each job that --job chooses, or for every job. What was typed overrides the
// file. If something else is named, or there is no project, the result is just `typed`.
std::vector<RunOptions> with_project_jobs(const RunOptions& typed);

// Fills in a single job's script, for the commands that take only one.
void take_projects_script(const std::string& job, WorkerOptions& worker,
                          std::vector<std::string>& axes, std::string& out);

}  // namespace trainbench::inline cli
