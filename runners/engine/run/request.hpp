// What to measure, what to compare it with and how to judge it, with nothing left to parse.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "runners/analysis/gate/rule.hpp"
#include "runners/engine/run/project_context.hpp"
#include "runners/engine/schedule/experiment.hpp"
#include "runners/engine/targets/target.hpp"

namespace trainbench::inline engine {

using Targets = std::vector<std::shared_ptr<const Target>>;

struct TargetSet {
  Targets kinds;  // any after the first are contrasted with it
  Setup setup;
  Seconds timeout{600};
  std::optional<std::string> machine;  // in place of the name that the hardware gives
  std::string commit;                  // measure this commit, and not the files on disk
};

struct AgainstBaselines {
  std::optional<std::filesystem::path> file;  // in place of the folder's
  bool replay = true;
};
struct AgainstRevision {
  std::string revision;  // its merge base with HEAD is what runs
};
struct AgainstCommit {
  std::string commit;
};
struct AgainstRival {
  Targets kinds;  // one for each of the target's
};
struct AgainstNothing {};
using Against =
    std::variant<AgainstBaselines, AgainstRevision, AgainstCommit, AgainstRival, AgainstNothing>;

struct GateOptions {
  std::filesystem::path baselines = "baselines";  // which also holds the policy and calibrations
  double threshold = default_threshold;
  std::optional<double> drift;
  Evidence require = Evidence::none;
  bool strict = false;
  bool same_training = false;
  std::size_t runs = 1;  // that share one chance of a false alarm
};

// How the user asked, for the commands that a record suggests.
struct Invocation {
  std::string program = "bench";
  Words arguments;  // all of them, for --resume
  Words repeated;   // those that a run of a single case needs too
  std::string job;  // of the project file, if that is what chose the cases
};

struct RunRequest {
  TargetSet target;
  Selection selection;     // an empty scale stands for the device's usual one
  std::int64_t steps = 0;  // of a stretch; 0 for the reference's, or else the worker's choice
  Against against;
  GateOptions gate;
  std::optional<Seconds> budget;
  std::filesystem::path out;     // empty for `resume`, or else a new file in results/
  std::filesystem::path resume;  // the record of an interrupted run
  Invocation invocation;
  ProjectContext project;
};

}  // namespace trainbench::inline engine
