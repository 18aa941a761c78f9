// An observer does not wait for the device after each operator, so it times only their launches.
// The trace of the same step has the rest.
#pragma once

#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline analysis {

// Gives each operator its kernels' time, where that is longer than its time on the host.
void add_device_times(Profile& profile);

}  // namespace trainbench::inline analysis
