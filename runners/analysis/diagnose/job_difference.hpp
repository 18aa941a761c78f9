// Says where in a job a regression lies: its segment, its size and the user's line.
#pragma once

#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

struct JobDifference {
  std::string location;
  // The first reads "evaluation: 0.2 s -> 1.9 s each time, train.py:88; the job takes 1.41x".
  std::vector<std::string> lines;
};

// `metric` is time, a segment, the job's total or a memory peak. The result is empty for a case
// that has no segments. `known_location` stands in where the job was not sampled.
JobDifference job_difference(const Measurement& base, const Measurement& head, const Metric& metric,
                             const std::string& known_location = {});

}  // namespace trainbench::inline analysis
