// Turns the options that several commands share into the engine's terms.
#pragma once

#include "runners/cli/commands.hpp"
#include "runners/engine/run/run.hpp"
#include "runners/engine/targets/script.hpp"
#include "runners/output/terminal/progress.hpp"

namespace trainbench::inline cli {

// An empty expression takes every case.
CaseFilter parse_filter(const std::string& expression);

Selection parse_selection(const SelectOptions& options, const WorkerOptions& worker,
                          const std::string& shard = "1/1");
GateOptions parse_gate(const JudgeOptions& options);

// Nothing if every write is allowed.
std::optional<Sandbox> parse_sandbox(const Words& allowed);

// These two also start the engine.
struct Scripts {
  std::vector<std::shared_ptr<const Script>> own;
  Targets programs;  // from --command
  Targets rivals;
};
Scripts parse_scripts(const WorkerOptions& options, const Words& axes,
                      const std::optional<std::string>& rival = {});
TargetSet parse_target(const WorkerOptions& options, const Scripts& scripts = {});

// Starts the engine.
RunRequest parse_run(const RunOptions& options);

// Of what the options name, or else of the project's jobs.
SavedRun run_with_progress(const RunOptions& options);
void print_run(const Record& record, const std::filesystem::path& saved, const RunOptions& options);

// Of each job in turn, as one record. It shows its progress, and saves nothing.
Record bisect_jobs(const BisectOptions& options);

// Where a search's record is to go. Throws InputError if it cannot.
std::filesystem::path search_record_path(const std::string& out, const std::string& stem,
                                         const TargetSet& target, const std::string& input = {});

ProgressSink sink_for(Progress& progress);

// How the user starts this program, for the commands that it suggests.
std::string program_name();

}  // namespace trainbench::inline cli
