// Causes that only a trace shows: why the device is idle, or busy with something else.
#pragma once

#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Returns null unless a trace showed the device.
const DeviceWork* traced_device(const Measurement& measurement);

// Estimates the device's step without the profiler, which slows the host down. A live run knows the
// true step. For a file, the profiler's cost is estimated from the number of its events.
DeviceWork without_profiler(const Measurement& measurement);

double idle_seconds(const DeviceWork& device, Idleness cause);

// The device must have been traced.
std::vector<Finding> idle_findings(const Measurement& measurement);

}  // namespace trainbench::inline analysis
