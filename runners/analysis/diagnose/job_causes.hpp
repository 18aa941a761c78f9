// Ranks the causes of slowness by their share of the whole job, and not of a step.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

struct JobCause {
  Finding finding;
  std::optional<double> job_share;  // A case with no segments has none.
  bool is_a_segment = false;        // The finding's own share is then that of the job too.
};

// The loop of a job that was not followed to its end is extrapolated.
struct JobLength {
  double loop_seconds = 0;  // This is all that recurs, from steps to checkpoints.
  double seconds = 0;
  double steps = 0;
};

// Returns nothing if the job did not end, and its source does not tell how far it got.
std::optional<JobLength> job_length(const Measurement& result);

// Whatever grows comes first, and then the cause with the largest share of the job. A case with no
// segments keeps the order of find_causes.
std::vector<JobCause> job_causes(const CaseResult& result);

// Says what was covered, and how its time divides. A case with no segments gives no lines.
std::vector<std::string> job_summary(const Measurement& result);

}  // namespace trainbench::inline analysis
