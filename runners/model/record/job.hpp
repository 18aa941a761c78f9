// What the launches of a script showed about its whole job.
#pragma once

#include <optional>
#include <vector>

#include "runners/model/protocol/job.hpp"

namespace trainbench::inline schema {

struct Job {
  std::vector<Segment> segments;
  bool followed = false;  // No number of steps was asked for, so it ran to its end or its horizon.
  std::vector<SegmentKind> unreached;
  std::optional<double> share;
  std::int64_t inputs = 0;
  std::int64_t loader_starts = 0;
  std::vector<double> memory;  // The first launch had this RSS after each turn.
  std::vector<JobLine> lines;  // Only a job that regressed is sampled for these.

  // A kind that never occurred gives a segment with no time in any launch.
  [[nodiscard]] Segment segment(SegmentKind kind) const;
  [[nodiscard]] double seconds() const;
  void add_launch(const JobProgress& progress);
};

}  // namespace trainbench::inline schema
