// What a trace showed of the device, as lines for people.
#pragma once

#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Describes the device's busy share, idle time, communication and leading kernels.
std::vector<std::string> device_lines(const Measurement& measurement);

// Describes the causes of idleness, phases and kernels that moved, if both sides were traced.
std::vector<std::string> device_difference(const Measurement& before, const Measurement& after);

}  // namespace trainbench::inline analysis
