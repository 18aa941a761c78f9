#include "runners/model/record/measurement.hpp"

#include <algorithm>
#include <numeric>

#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline schema {
namespace {

std::optional<Series> throughput(const Measurement& side, const Metric& metric,
                                 const std::optional<double>& in_a_step) {
  if (!in_a_step || !side.seconds) return std::nullopt;
  Series rate{.metric = metric, .value = *in_a_step / *side.seconds, .better = Better::higher};
  for (const auto& seconds : side.launches) {
    rate.launches.push_back(*in_a_step * static_cast<double>(seconds.size()) /
                            std::reduce(seconds.begin(), seconds.end()));
  }
  return rate;
}

// The job's total is the sum of all its segments.
Series sum_of_segments(const Job& job, const Metric& metric) {
  Series sum{.metric = metric,
             .better = Better::lower,
             .launches = std::vector<double>(job.segments.front().launches.size())};
  for (const auto& segment : job.segments) {
    if (metric.spec().segment.value_or(segment.kind) != segment.kind) continue;
    sum.value += segment.seconds;
    std::ranges::transform(sum.launches, segment.launches, sum.launches.begin(), std::plus{});
  }
  return sum;
}

}  // namespace

std::int64_t steps_covered(const Measurement& measurement) {
  return measurement.coverage ? measurement.coverage->steps() : 0;
}

bool has_ended(const Measurement& measurement) {
  return measurement.coverage && measurement.coverage->ended;
}

std::optional<double> samples_a_step(const Measurement& side) {
  if (side.job.inputs == 0 || steps_covered(side) == 0) return side.samples;
  return static_cast<double>(side.job.inputs) / static_cast<double>(steps_covered(side));
}

bool omits(const Measurement& measurement, Omission omission) {
  return std::ranges::count(measurement.omitted, omission) > 0;
}

std::string omissions_text(const Measurement& measurement) {
  const std::array words{fmt::format("every step after step {}", steps_covered(measurement) + 1),
                         std::string("its checks"), std::string("its counts"),
                         std::string("part of its training check")};
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (omits(measurement, static_cast<Omission>(i))) parts.push_back(words.at(i));
  }
  return parts.empty() ? "" : fmt::format("the budget left out {}", fmt::join(parts, " and "));
}

std::optional<Series> series_of(const Measurement& side, const Metric& metric) {
  if (metric == metrics::sample_rate) return throughput(side, metric, samples_a_step(side));
  if (metric == metrics::token_rate) return throughput(side, metric, side.tokens);
  if (!side.job.segments.empty() && (metric.spec().segment || metric == metrics::job))
    return sum_of_segments(side.job, metric);
  if (const auto count = metric.spec().count; count != nullptr && side.work) {
    const double first = (*side.work).*count;
    Series counted{.metric = metric, .value = first, .better = Better::lower, .launches = {first}};
    for (const auto& work : side.recounts) counted.launches.push_back(work.*count);
    return counted;
  }
  const auto* stored = side.series.find(metric);
  return stored == nullptr ? std::nullopt : std::optional(*stored);
}

std::optional<double> value_of(const Measurement& measurement, const Metric& metric) {
  const auto series = series_of(measurement, metric);
  return series ? std::optional(series->value) : std::nullopt;
}

std::vector<double> values_of(const Measurement& measurement, const Metric& metric) {
  return series_of(measurement, metric).value_or(Series{}).launches;
}

bool has_failed(const Measurement& measurement) {
  return measurement.status != Status::ok && measurement.status != Status::skipped &&
         !measurement.status_expected;
}

std::string checksum_of(const Launches& launches) {
  // Only nine digits are hashed, so that a tool which rewrites the JSON with fewer than 17 does not
  // break the checksum.
  return digest(fmt::format("{:::.9g}", launches));
}

}  // namespace trainbench::inline schema
