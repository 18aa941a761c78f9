// What people quote about a job, beside the time of its step.
#pragma once

#include <array>
#include <vector>

#include "runners/model/record/measurement.hpp"

namespace trainbench::inline schema {

struct DerivedMetric {
  const char* name;
  const char* words;
  Better better;
  bool drifts;           // with the machine's speed
  double deviation = 0;  // between launches, where that is usually far more than for a step
  std::vector<double> (*by_launch)(const Measurement&);
  std::optional<double> (*quoted)(const Measurement&);  // as the table of results gives it
};

extern const std::array<DerivedMetric, 4> derived_metrics;

const DerivedMetric* derived_metric_named(std::string_view name);

}  // namespace trainbench::inline schema
