// The profiler stops recording the device when its buffers are full, and goes on recording the
// host. The rest of such a trace would read as an idle device.
#pragma once

#include "runners/analysis/traces/recording.hpp"

namespace trainbench::inline analysis {

// Drops the steps that the device's record does not cover, and warns of them. The recording must
// still hold the work of every device.
void drop_cut_off_steps(Recording& recording);

}  // namespace trainbench::inline analysis
