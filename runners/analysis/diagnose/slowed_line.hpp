// The line of a script to which a slowdown is charged.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

struct SlowedLine {
  std::string location;  // in the newer code
  std::string text;      // for people
};

// Nothing unless one line stands out. `time_ratio` is as for explain_difference.
std::optional<SlowedLine> slowed_line(const Measurement& before, const Measurement& after,
                                      std::optional<double> time_ratio);

}  // namespace trainbench::inline analysis
