// The profiler reads the device's times from another clock than the host's, and the two can be
// milliseconds apart. Idle time would then be charged to what the host did at another moment.
#pragma once

#include "runners/analysis/traces/recording.hpp"

namespace trainbench::inline analysis {

// Moves the device's work onto the host's clock, if it is plainly off, and warns of that. The
// recording must hold the work of one device.
void remove_clock_offset(Recording& recording);

}  // namespace trainbench::inline analysis
