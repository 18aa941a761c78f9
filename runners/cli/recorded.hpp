// A run's arguments as its record holds them: with no secret in them, and for a project's jobs with
// paths that start at the project's folder.
#pragma once

#include "runners/cli/commands.hpp"
#include "runners/engine/targets/target.hpp"

namespace trainbench::inline cli {

Words without_secrets(Words arguments);

// Each relative path that meant a file from one folder, so that it means that file from the other.
Words with_paths_moved(Words arguments, const std::filesystem::path& from,
                       const std::filesystem::path& to);

// The options of the `bench run` that wrote a record, as if typed here. Throws InputError.
RunOptions recorded_options(const Record& record, const std::string& name);

}  // namespace trainbench::inline cli
