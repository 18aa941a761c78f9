// Each command's options, as typed, and its entry point, which returns the exit status.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runners/gate/baselines.hpp"
#include "runners/run/project_context.hpp"

namespace trainbench {

// Which worker runs where: shared by every command that starts one.
struct WorkerOptions {
  std::optional<std::string> command;
  std::vector<std::string> scripts;
  std::vector<std::string> programs;
  std::vector<std::string> names;           // of their cases
  std::vector<std::string> allowed_writes;  // "/" for all
  int steps = 0;                            // of a script
  std::optional<std::string> step;
  std::string device = "auto";
  int threads = 0;
  std::optional<std::string> data;
  std::string timeout = "10m";
  std::optional<std::string> machine;
  std::string build;
  std::string environment;
  bool allow_uploads = false;
  std::string job;  // of the project file, if that is where these come from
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
  std::string own_filter;  // of a project's job; a case has to match both
};

struct RunOptions {
  WorkerOptions worker;
  SelectOptions select;
  std::vector<std::string> jobs;       // of the project file
  std::vector<std::string> arguments;  // all of them, for --resume
  std::optional<std::string> budget;
  std::string out;
  bool json = false;
  JudgeOptions gate;
  // Optional, so that an empty shell variable is an error and not a run with no gate.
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
int run_command(const RunOptions& options);

struct BisectOptions {
  RunOptions run;
  std::string record;
  std::optional<std::string> good;
  std::optional<std::string> bad;
  bool restart = false;
};
int bisect_command(const BisectOptions& options);

struct TuneOptions {
  std::string job;
  WorkerOptions worker;
  std::vector<std::string> axes;
  std::vector<std::string> levers;
  std::string budget = "8m";
  std::string threshold = "5%";
  std::string out;
  bool json = false;
};
int tune_command(TuneOptions options);

struct InitOptions {
  WorkerOptions worker{.timeout = "2m"};
  std::vector<std::string> words;
};
int init_command(const InitOptions& options);

struct NightlyOptions {
  RunOptions run;  // its `out` is a folder
  std::string history;
  std::vector<std::string> shards;
  bool bisect = false;
};
// Comes before anything that could fail, so that last night's files never pass for tonight's.
void clear_last_night(const NightlyOptions& options);
int nightly_command(const NightlyOptions& options);

struct CalibrateOptions {
  RunOptions run;
  std::string budget = "10m";
  int launches = 96;
  bool forget = false;
};
int calibrate_command(const CalibrateOptions& options);

struct ListOptions {
  WorkerOptions worker;
  std::vector<std::string> suites;
  std::string scale;
  bool json = false;
};
int list_command(const ListOptions& options);

struct BaselineOptions {
  std::string baselines = nearest_baselines();
  std::string record;
  std::string from;
  std::string to;
  std::string machine;
  std::string suite;
  std::string scale;
  std::string filter;
  std::string reason;
  bool counts_only = false;
};
int baseline_save_command(const BaselineOptions& options);
int baseline_rename_command(const BaselineOptions& options);
int baseline_list_command(const BaselineOptions& options);
int baseline_show_command(const BaselineOptions& options);
int baseline_remove_command(const BaselineOptions& options);

struct AcceptOptions {
  std::string record;
  std::string reason;
  std::string baselines = nearest_baselines();
};
int accept_command(const AcceptOptions& options);

struct ExplainOptions {
  std::string job;
  WorkerOptions worker{.timeout = "2m"};
  std::string record;
  std::vector<std::string> cases;
  std::vector<std::string> axes;
  bool json = false;
};
int explain_command(ExplainOptions options);

struct ExportOptions {
  std::string record;
  std::string format;
  std::string filter;
  std::string out;
};
int export_command(const ExportOptions& options);

struct CompareOptions {
  std::string before;
  std::string after;
  JudgeOptions gate;
  std::string out;
  bool json = false;
};
int compare_command(const CompareOptions& options);

struct HistoryOptions {
  std::vector<std::string> paths;
  std::string threshold = "5%";
  bool json = false;
};
int history_command(const HistoryOptions& options);

struct ReportOptions {
  std::vector<std::string> paths;
  std::string out;
  std::string record;
  std::string figures;
  std::string figure_format = "svg";
};
std::string write_report(const ReportOptions& options);  // returns its headline
int report_command(const ReportOptions& options);

struct MergeOptions {
  std::vector<std::string> records;
  std::string out;
};
int merge_command(const MergeOptions& options);

struct DoctorOptions {
  WorkerOptions worker;
  std::string baselines = nearest_baselines();
};
int doctor_command(const DoctorOptions& options);

// `bench` starts itself in these two parts, with a command to run. People never do.
int adapter_part(const std::vector<std::string>& words);
int deputy_part(const std::vector<std::string>& words);

}  // namespace trainbench
