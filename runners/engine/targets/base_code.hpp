// Readies an old commit to run: its checkout, its own command, its dependencies and its build.
#pragma once

#include "runners/engine/checkout/local_files.hpp"
#include "runners/engine/schedule/side.hpp"
#include "runners/engine/targets/job_at_commit.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

struct BuildOptions {
  std::string build;  // These two are shell lines.
  std::string environment;
  JobFinder former;  // Only a job of the project file has one.
  // It is called only if something has to be built, and returns nothing if all writes are allowed.
  std::function<std::optional<Sandbox>()> sandbox;
};

struct BaseCode {
  Command command;
  BaseTree tree;
  std::optional<std::string> step;  // The old project file sets this, if it has the job.
  // The launch's sandbox needs these two.
  std::vector<std::filesystem::path> linked_folders;
  std::map<std::filesystem::path, std::filesystem::path> substitutes;
};

// An old commit gets the files that git ignores only if the job's writes can be thrown away, since
// it would otherwise write into the head's.
enum class LocalData { shared, absent };

struct BaseCodeRequest {
  const Repository& repository;
  std::string commit;
  Command head;
  const BuildOptions& options;
  Settings filling;    // The case has these values on its axes.
  std::string python;  // The head runs on this interpreter, if that is known.
  LocalData data = LocalData::shared;
};

// Throws InputError.
BaseCode prepare_base_code(const BaseCodeRequest& request);

// Returns why the failure of a base may be bench's doing, or nothing if the base seems to
// be broken by itself. `sources` are the project's files that the job is known to run.
std::string fault_of_ours(const BaseTree& tree, const std::string& failure,
                          const std::set<std::filesystem::path>& sources);

}  // namespace trainbench::inline engine
