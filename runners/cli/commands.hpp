// Several commands share these options, which are kept as they were typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runners/analysis/gate/baselines.hpp"
#include "runners/engine/run/project_context.hpp"

namespace trainbench::inline cli {

// Every command that starts a worker shares these options.
struct WorkerOptions {
  std::optional<std::string> command;
  std::vector<std::string> scripts;
  std::vector<std::string> programs;
  std::vector<std::string> names;           // They name the cases of the scripts or programs.
  std::vector<std::string> allowed_writes;  // "/" allows every write.
  int steps = 0;                            // Only a script takes this.
  std::optional<std::string> step;
  std::string device = "auto";
  int threads = 0;
  std::optional<std::string> data;
  std::string timeout = "10m";
  std::optional<std::string> machine;
  std::string build;
  std::string environment;
  bool allow_uploads = false;
  std::string job;  // It is set if these options come from a job of the project file.
  // An old commit takes each of these from its own project file, unless it was typed.
  bool build_is_the_jobs = false;
  bool environment_is_the_jobs = false;
  bool step_is_the_jobs = false;
};

struct JudgeOptions {
  std::string baselines = nearest_baselines();
  std::string threshold = "5%";
  std::optional<std::string> drift;
  bool strict = false;
  bool same_training = false;
  std::string require;
};

struct SelectOptions {
  std::vector<std::string> suites;
  bool all = false;
  std::string scale;
  std::vector<std::string> axes;
  std::string filter;
  std::string own_filter;  // A project's job sets this, and a case has to match both filters.
};

struct RunOptions {
  WorkerOptions worker;
  SelectOptions select;
  std::vector<std::string> jobs;       // They name jobs of the project file.
  std::vector<std::string> arguments;  // --resume needs all of them.
  std::optional<std::string> budget;
  std::string out;
  bool json = false;
  JudgeOptions gate;
  // These are optional, so that an empty shell variable is an error and not a run with no gate.
  std::optional<std::string> baseline;
  std::optional<std::string> against;
  std::optional<std::string> against_worker;
  std::optional<std::string> against_script;
  std::optional<std::string> against_command;
  bool no_baseline = false;
  bool no_replay = false;
  ProjectContext project;
  std::string shard = "1/1";
  std::string resume;
};

struct BisectOptions {
  RunOptions run;
  std::string record;
  std::optional<std::string> good;
  std::optional<std::string> bad;
  bool restart = false;
};

struct NightlyOptions {
  RunOptions run;  // Its `out` is a folder.
  std::string history;
  std::vector<std::string> shards;
  bool bisect = false;
};

struct ReportOptions {
  std::vector<std::string> paths;
  std::string out;
  std::string record;
  std::string figures;
  std::string figure_format = "svg";
};
std::string write_report(const ReportOptions& options);  // Returns the report's headline.

// `bench` starts itself in these two internal roles, with a command to run.
int adapter_main(const std::vector<std::string>& words);
int node_agent_main(const std::vector<std::string>& words);

}  // namespace trainbench::inline cli
