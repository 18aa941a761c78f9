// What moved between two profiles.
#pragma once

#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Describes the phase that moved most, then the operators whose calls, shapes or time moved,
// largest first. If `metric` is a work count, they are ranked by that count.
//
// A profiled step is one noisy sample, so its shares are applied to the measured step times. With
// `time_ratio` (after over before), the old step time is taken from that instead.
std::vector<std::string> explain_difference(const Measurement& before, const Measurement& after,
                                            const std::string& metric = "time",
                                            std::optional<double> time_ratio = std::nullopt);

}  // namespace trainbench::inline analysis
