// The kinds of job that there are.
#pragma once

#include <memory>

#include "runners/kinds/former_command.hpp"
#include "runners/kinds/kind.hpp"

namespace trainbench {

// bench's own worker, which `ci/build` builds.
std::unique_ptr<Kind> bundled_worker();

// `build` is the shell line that builds the worker in a checkout of an old commit.
std::unique_ptr<Kind> own_worker(Command command, std::string build, JobFinder former = {});

}  // namespace trainbench
