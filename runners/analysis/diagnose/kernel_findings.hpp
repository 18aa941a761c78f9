// Asks of a traced device whether each kernel is as fast as its work allows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// The device must have been traced. No operator's time is in two of the findings.
std::vector<Finding> kernel_findings(const Measurement& measurement);

// Returns `compute_bound` if the device is kept fed, and its work is near its floor.
std::optional<Finding> near_the_floor(const Measurement& measurement);

// Lists the operators that are furthest from their floors, or says why they have none.
std::vector<std::string> floor_lines(const DeviceWork& device);

}  // namespace trainbench::inline analysis
