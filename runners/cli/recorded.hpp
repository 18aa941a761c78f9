// Converts a run's arguments to and from their form in a record, which has no secrets. For a
// project's jobs, its paths are relative to the project's folder.
#pragma once

#include "runners/cli/commands.hpp"
#include "runners/engine/targets/target.hpp"

namespace trainbench::inline cli {

Argv without_secrets(Argv arguments);

// Rewrites each relative path so that it names the same file from `to` as it did from `from`.
Argv with_paths_moved(Argv arguments, const std::filesystem::path& from,
                      const std::filesystem::path& to);

// Returns the options of the `bench run` that wrote a record, as if typed here. Throws InputError.
RunOptions recorded_options(const Record& record, const std::string& name);

}  // namespace trainbench::inline cli
