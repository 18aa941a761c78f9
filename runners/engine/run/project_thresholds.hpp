#pragma once

#include "runners/analysis/gate/policy.hpp"
#include "runners/engine/run/project_context.hpp"

namespace trainbench::inline engine {

// Adds a job's thresholds as rules for all its cases. The policy's own rules win over them.
void add_thresholds(Policy& policy, const JobThresholds& thresholds);

}  // namespace trainbench::inline engine
