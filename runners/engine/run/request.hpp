// A run's request is fully parsed: what to measure, what to compare it with and how to judge it.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "runners/analysis/gate/nightly_noise.hpp"
#include "runners/analysis/gate/rule.hpp"
#include "runners/engine/run/project_context.hpp"
#include "runners/engine/schedule/experiment.hpp"
#include "runners/engine/targets/target.hpp"

namespace trainbench::inline engine {

using Targets = std::vector<std::shared_ptr<const Target>>;

struct TargetSet {
  Targets targets;  // Any after the first are contrasted with it.
  Setup setup;
  Seconds timeout{600};
  std::optional<std::string> machine;  // It overrides the name that the hardware gives.
  std::string commit;  // If it is set, this commit is measured instead of the files on disk.
};

struct AgainstBaselines {
  std::optional<std::filesystem::path> file;  // This file overrides the baselines folder.
  bool replay = true;
};
struct AgainstRevision {
  std::string revision;  // The base is its merge base with HEAD.
};
struct AgainstCommit {
  std::string commit;
};
struct AgainstCommand {
  Targets targets;  // Each Target of the run has its counterpart here.
};
struct AgainstNothing {};
using Against =
    std::variant<AgainstBaselines, AgainstRevision, AgainstCommit, AgainstCommand, AgainstNothing>;

struct GateOptions {
  std::filesystem::path baselines = "baselines";  // The policy and calibrations are here too.
  double threshold = default_threshold;
  std::optional<double> drift;
  NoiseByCase learnt;  // Only a night has this.
  Evidence require = Evidence::none;
  bool strict = false;
  bool same_training = false;
  std::size_t runs = 1;  // This many runs share one false-alarm rate.
};

// A record keeps what the user typed, so that it can suggest commands.
struct Invocation {
  std::string program = "bench";
  Argv arguments;   // --resume needs all of them.
  Argv repeated;    // A run of a single case needs these too.
  std::string job;  // It is set if a job of the project file chose the cases.
};

struct RunRequest {
  TargetSet target_set;
  Selection selection;  // An empty scale stands for the device's usual one.
  // With 0, a stretch is as long as the reference's, or else the worker chooses.
  std::int64_t steps = 0;
  Against against;
  GateOptions gate;
  std::optional<Seconds> budget;
  std::filesystem::path out;     // It defaults to `resume`, or else to a new file in results/.
  std::filesystem::path resume;  // It names the record of an interrupted run.
  Invocation invocation;
  ProjectContext project;
};

}  // namespace trainbench::inline engine
