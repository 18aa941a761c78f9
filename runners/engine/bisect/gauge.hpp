// Turns a pair of launches into the number that a search follows.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline engine {

struct Gauge {
  Metric metric;
  std::int64_t steps = 0;  // A launch takes this many steps, or for 0 goes as far as the ends did.
  // A segment may be absent on one side, or so short that its ratio is all noise. So what the ends
  // differ by is added to both sides of a segment, the job's total or a memory peak.
  double offset = 0;

  // Returns a log ratio for each launch, which is positive where the new side is worse.
  [[nodiscard]] std::vector<double> log_ratios(const CaseResult& paired) const;
};

// Measures as much as the comparison of the ends did.
Gauge full_gauge(const CaseResult& ends, const Metric& metric);

// Measures only the start of the job, where that is likely to show the regression.
std::optional<Gauge> short_gauge(const CaseResult& ends, const Metric& metric);

}  // namespace trainbench::inline engine
