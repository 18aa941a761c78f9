// A job's command is part of its code. If a commit drops a flag from the project file, the old side
// has to run with that flag, or both sides would be the new one.
#pragma once

#include <functional>
#include <optional>

#include "runners/kinds/script_case.hpp"
#include "runners/process/command.hpp"
#include "runners/protocol/catalogue.hpp"
#include "runners/text/error.hpp"

namespace trainbench {

struct FormerJob {
  std::string text;  // its command
  AxisValues axes;
};

// From the project file in the given folder of an old checkout. Nothing if it lacks the job.
using JobFinder = std::function<std::optional<FormerJob>(const std::filesystem::path& folder)>;

// Neither the job nor one of its files was there yet.
struct NewSince : InputError {
  using InputError::InputError;
};

// `today`, with the words that the job had in that checkout. `filling` is the case's value on each
// axis. Throws NewSince.
Command as_it_was(Command today, const JobFinder& find, const Settings& filling,
                  const std::filesystem::path& root, const std::filesystem::path& checkout);

}  // namespace trainbench
