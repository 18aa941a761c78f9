// These Targets run programs that speak the protocol themselves.
#pragma once

#include <memory>

#include "runners/engine/targets/job_at_commit.hpp"
#include "runners/engine/targets/target.hpp"

namespace trainbench::inline engine {

// Returns the Target for bench's own worker, which `ci/build` builds.
std::unique_ptr<Target> bundled_worker();

std::unique_ptr<Target> own_worker(Command command, BuildOptions options = {});

}  // namespace trainbench::inline engine
