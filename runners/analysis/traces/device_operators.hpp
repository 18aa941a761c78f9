// Charges the device's work to the operators that launched it, and gives each its floor.
#pragma once

#include "runners/analysis/traces/device.hpp"
#include "runners/analysis/traces/host.hpp"
#include "runners/model/protocol/device_work.hpp"

namespace trainbench::inline analysis {

// Returns a row for each operator and form of its inputs, with the longest first.
std::vector<DeviceOperator> device_operators(const Recording& recording, const Host& host,
                                             const Device& device,
                                             const std::optional<Peaks>& peaks);

}  // namespace trainbench::inline analysis
