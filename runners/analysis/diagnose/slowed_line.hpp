// The line of a script to which a slowdown is charged.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

struct SlowedLine {
  std::string location;  // The location refers to the newer code.
  std::string text;
};

// Returns nothing unless one line stands out. `time_ratio` is as for explain_difference.
std::optional<SlowedLine> slowed_line(const Measurement& before, const Measurement& after,
                                      std::optional<double> time_ratio);

}  // namespace trainbench::inline analysis
