// Tells how the work of a device changed, in terms of what an edit can change: a size, a type, a
// memory format, or which operators run.
#pragma once

#include <string>
#include <vector>

#include "runners/model/protocol/device_work.hpp"

namespace trainbench::inline analysis {

// Returns a line for each change that moves a step by `least` seconds, with the largest first.
std::vector<std::string> operator_changes(const DeviceWork& before, const DeviceWork& after,
                                          double least);

}  // namespace trainbench::inline analysis
