// Gives an old commit the packages that it asks for, in the cache.
//
// Both sides start from the user's environment. Only the requirements that differ are resolved,
// and only what that environment does not satisfy is installed, into a folder that comes first on
// the base's PYTHONPATH. A job may instead name a command that makes a whole environment.
#pragma once

#include "runners/engine/checkout/changed_files.hpp"
#include "runners/system/process/process.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

struct DependencySources {
  std::filesystem::path root;
  std::filesystem::path checkout;
  std::filesystem::path folder;  // The base runs here, relative to the root.
  const ChangedFiles& files;
  std::string python;       // The head runs on this interpreter, if that is known.
  std::string environment;  // This shell line makes an environment in $TRAINBENCH_ENV.
  std::function<std::optional<Sandbox>()> sandbox;  // The shell line runs in this sandbox.
};

struct Dependencies {
  std::filesystem::path packages;  // At most one of these two is set.
  std::filesystem::path environment;
  std::shared_ptr<Descriptor> lease;
  std::string doubt;  // A doubt says why the sides may not each have their own packages.
  std::string note;
  bool may_be_at_fault = false;  // If the base fails, its packages may be the cause.
  bool keeps_uv_from_syncing = false;

  void give_to(Command& command) const;
};

Dependencies base_dependencies(const Command& head, const DependencySources& sources);

}  // namespace trainbench::inline engine
