// Readies an old commit to run: its checkout, its own command, its dependencies and its build.
#pragma once

#include "runners/engine/checkout/local_files.hpp"
#include "runners/engine/schedule/side.hpp"
#include "runners/engine/targets/job_at_commit.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

// This says how the user's job is built, apart from its command.
struct BuildOptions {
  std::string build;  // These two are shell lines.
  std::string environment;
  JobFinder former;  // It is set for a job of the project file.
  // It is asked only if something has to be built, and gives nothing if any write is allowed.
  std::function<std::optional<Sandbox>()> sandbox;
};

struct OldCode {
  Command command;
  OldTree tree;
  std::optional<std::string> step;  // It is the old project file's, if that has this job.
  // These two are for the launch's protection.
  std::vector<std::filesystem::path> linked_folders;
  std::map<std::filesystem::path, std::filesystem::path> substitutes;
};

// Whether an old commit also gets the files that git ignores. Only a job whose writes can be thrown
// away does, since it would otherwise write into today's.
enum class LocalData { shared, absent };

struct OldCodeRequest {
  const Repository& repository;
  std::string commit;
  Command today;
  const BuildOptions& options;
  Settings filling;    // It holds the case's value on each axis.
  std::string python;  // Today's side runs on this interpreter, if that is known.
  LocalData data = LocalData::shared;
};

// Throws InputError.
OldCode prepare_old_code(const OldCodeRequest& request);

// Returns why the failure of an old side may be bench's doing, or nothing if the old code seems to
// be broken by itself. `sources` are the project's files that the job is known to run.
std::string fault_of_ours(const OldTree& tree, const std::string& failure,
                          const std::set<std::filesystem::path>& sources);

}  // namespace trainbench::inline engine
