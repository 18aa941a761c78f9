// A job's command is part of its code. If a commit drops a flag from the project file, or renames
// the script, the base has to run as it did then. Otherwise both sides would be the new one.
#pragma once

#include <functional>
#include <optional>

#include "runners/engine/checkout/git.hpp"
#include "runners/engine/targets/script_case.hpp"
#include "runners/model/protocol/catalogue.hpp"
#include "runners/system/process/command.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {

struct JobAtCommit {
  std::string text;  // The text is the job's command.
  AxisValues axes;
  std::filesystem::path folder;  // Its project file lies here, in the old checkout.
  // Each of these replaces the head's value if it is set.
  std::optional<std::string> build;
  std::optional<std::string> environment;
  std::optional<std::string> step;
};

// Reads the job from the project file in a folder of an old checkout, if that file has it.
using JobFinder = std::function<std::optional<JobAtCommit>(const std::filesystem::path& folder)>;

// The job is newer than the old commit, which has neither it nor a file that it names.
struct NewSince : InputError {
  using InputError::InputError;
};

struct LaunchSpec {
  Command command;
  std::string build;  // These two are shell lines, or empty.
  std::string environment;
  std::optional<std::string> step;
  std::filesystem::path folder;  // The command runs here, relative to the root.
};

// Returns `head` as it was in that checkout. `find` is empty for a command that is not a project's
// job, and `filling` is the case's value on each axis. Throws NewSince.
LaunchSpec as_it_was(LaunchSpec head, const JobFinder& find, const Settings& filling,
                     const Repository& repository, const std::filesystem::path& checkout);

}  // namespace trainbench::inline engine
