// Turns the options that several commands share into the engine's terms.
#pragma once

#include "runners/cli/commands.hpp"
#include "runners/engine/run/run.hpp"
#include "runners/engine/targets/script.hpp"
#include "runners/output/terminal/progress.hpp"

namespace trainbench::inline cli {

// An empty expression matches every case.
CaseFilter parse_filter(const std::string& expression);

Selection parse_selection(const SelectOptions& options, const WorkerOptions& worker,
                          const std::string& shard = "1/1");
GateOptions parse_gate(const JudgeOptions& options);

// Returns nothing if every write is allowed.
std::optional<Sandbox> parse_sandbox(const Argv& allowed);

// parse_scripts and parse_target also start the engine.
struct Scripts {
  std::vector<std::shared_ptr<const Script>> own;
  Targets programs;  // These come from --command.
  Targets rivals;
};
Scripts parse_scripts(const WorkerOptions& options, const Argv& axes,
                      const std::optional<std::string>& rival = {});
TargetSet parse_target(const WorkerOptions& options, const Scripts& scripts = {});

// Starts the engine.
RunRequest parse_run(const RunOptions& options);

// Runs what the options name, or else the project's jobs.
SavedRun run_with_progress(const RunOptions& options, const NoiseByCase& learnt = {});
void print_run(const Record& record, const std::filesystem::path& saved, const RunOptions& options);

// Bisects each job in turn, and returns one record. It shows its progress, and saves nothing.
Record bisect_jobs(const BisectOptions& options);

// Returns where a bisection's or a tuning's record goes. Throws InputError if that is not writable.
std::filesystem::path search_record_path(const std::string& out, const std::string& stem,
                                         const TargetSet& target_set,
                                         const std::string& input = {});

ProgressSink sink_for(Progress& progress);

// Returns the name by which the user starts this program, for the commands that it suggests.
std::string program_name();

}  // namespace trainbench::inline cli
