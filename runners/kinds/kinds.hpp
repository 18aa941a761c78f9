// The kinds of job that there are.
#pragma once

#include <memory>

#include "runners/kinds/former_command.hpp"
#include "runners/kinds/kind.hpp"

namespace trainbench {

// bench's own worker, which `ci/build` builds.
std::unique_ptr<Kind> bundled_worker();

std::unique_ptr<Kind> own_worker(Command command, BuildOptions options = {});

}  // namespace trainbench
