// A Series holds one metric of a case, with a value for each launch.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "runners/model/record/metric.hpp"

namespace trainbench::inline schema {

// What is known of imported repetitions whose own values were not saved.
struct Aggregate {
  std::int64_t repetitions = 0;
  double deviation = 0;  // The standard deviation is given as a share of the mean.
};

struct Series {
  Metric metric{.kind = MetricKind::counter};
  double value = 0;  // It is the median over launches, once the case has been summarised.
  Better better = Better::neither;
  std::optional<double> threshold;  // A counter may bring its own.
  std::vector<double> launches;
  std::vector<double> curve;  // The first launch adds a value after each sample.
  std::optional<Aggregate> aggregate;
};

struct SeriesSet {
  std::vector<Series> all;

  // Creates the series if it is missing.
  Series& operator[](const Metric& metric) {
    const auto found = std::ranges::find(all, metric, &Series::metric);
    if (found != all.end()) return *found;
    return all.emplace_back(Series{.metric = metric, .better = metric.spec().better});
  }
  [[nodiscard]] const Series* find(const Metric& metric) const {
    const auto found = std::ranges::find(all, metric, &Series::metric);
    return found == all.end() ? nullptr : &*found;
  }
  [[nodiscard]] std::vector<Series> counters() const {
    auto own = all;
    std::erase_if(own, [](const Series& one) { return one.metric.kind != MetricKind::counter; });
    return own;
  }
  // Adds a launch's value. Workers report 0 for what they did not measure.
  void add(const Metric& metric, double value) {
    if (value > 0) (*this)[metric].launches.push_back((*this)[metric].value = value);
  }
};

}  // namespace trainbench::inline schema
