// Both sides' time by segment, as the terminal, the comment and the report show it.
#pragma once

#include "runners/output/messages/describe.hpp"

namespace trainbench::inline output {

struct SegmentTimes {
  std::string name;
  std::optional<double> before;  // It is empty if the record does not say.
  double after = 0;
  bool regressed = false;
};

struct JobTimes {
  const CaseResult* result = nullptr;
  std::vector<SegmentTimes> segments;  // One that neither side has is left out.
  SegmentTimes total;
  // These name the sides, with their steps if they covered different numbers of them. The first is
  // empty if there is no other side.
  std::string before_name = "Before";
  std::string after_name = "After";
};

// A case that is no script has no segments.
JobTimes times_of(const CaseResult& result, const Verdicts& verdicts);

// Returns every case that has segments. Those that regressed come first.
std::vector<JobTimes> times_of_jobs(const Record& record, const Verdicts& verdicts);

}  // namespace trainbench::inline output
