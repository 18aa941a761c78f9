// A job's command is part of its code. If a commit drops a flag from the project file, or renames
// the script, the old side has to run as it did then. Otherwise both sides would be the new one.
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
  std::string text;  // its command
  AxisValues axes;
  std::filesystem::path folder;  // Its project file lies here, in the old checkout.
  // Each of these is set if it is to take the place of today's.
  std::optional<std::string> build;
  std::optional<std::string> environment;
  std::optional<std::string> step;
};

// From the project file in the given folder of an old checkout. Nothing if it lacks the job.
using JobFinder = std::function<std::optional<JobAtCommit>(const std::filesystem::path& folder)>;

// Neither the job nor one of its files was there yet.
struct NewSince : InputError {
  using InputError::InputError;
};

struct LaunchSpec {
  Command command;
  std::string build;  // These two are shell lines, or empty.
  std::string environment;
  std::optional<std::string> step;
  std::filesystem::path folder;  // The command runs here. It is relative to the root.
};

// `today`, as it was in that checkout. `find` is empty for a command that is no project's job, and
// `filling` is the case's value on each axis. Throws NewSince.
LaunchSpec as_it_was(LaunchSpec today, const JobFinder& find, const Settings& filling,
                     const Repository& repository, const std::filesystem::path& checkout);

}  // namespace trainbench::inline engine
