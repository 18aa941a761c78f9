// What a trace showed of the device, as lines for people.
#pragma once

#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Its busy share, why it is idle, its communication and its leading kernels.
std::vector<std::string> device_lines(const Measurement& measurement);

// The causes of idleness, the phases and the kernels that moved. Nothing unless both were traced.
std::vector<std::string> device_difference(const Measurement& before, const Measurement& after);

}  // namespace trainbench::inline analysis
