// Metrics such as throughput, which people quote about a job beside its step time.
#pragma once

#include <array>
#include <vector>

#include "runners/model/record/measurement.hpp"

namespace trainbench::inline schema {

struct DerivedMetric {
  const char* name;
  const char* words;
  Better better;
  bool drifts;           // The value drifts with the machine's speed.
  double deviation = 0;  // It is set if launches vary far more in this than in step time.
  std::vector<double> (*by_launch)(const Measurement&);
  std::optional<double> (*quoted)(const Measurement&);  // Returns the value for the results table.
};

extern const std::array<DerivedMetric, 4> derived_metrics;

const DerivedMetric* derived_metric_named(std::string_view name);

}  // namespace trainbench::inline schema
