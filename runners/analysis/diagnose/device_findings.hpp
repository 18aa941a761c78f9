// Causes that only a trace shows: why the device is idle, or busy with something else.
#pragma once

#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Returns null unless a trace showed the device.
const DeviceWork* traced_device(const Measurement& measurement);

// Estimates the device's step without the profiler, which slows the host's launches down. The
// measured step tells by how much, and that is taken from the time spent waiting for the host.
DeviceWork without_profiler(const Measurement& measurement);

double idle_seconds(const DeviceWork& device, Idleness cause);

// These two need a traced device.
std::vector<Finding> device_findings(const Measurement& measurement);
std::optional<Finding> busy_device(const Measurement& measurement);

}  // namespace trainbench::inline analysis
