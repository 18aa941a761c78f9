#include "runners/engine/bisect/gauge.hpp"

#include <algorithm>
#include <cmath>

#include "runners/analysis/gate/equal_data.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::int64_t first_steps = 10;  // A job has compiled and filled its memory by then.
constexpr std::int64_t typical_steps = 100;

// As in the gate, work that recurs is compared on equal amounts of data.
std::vector<double> head_values(const CaseResult& paired, const Metric& metric) {
  auto values = values_of(paired, metric);
  const auto& base = paired.base.value();
  if (!metric.spec().drifts || data_ratio(paired, base) == 1) return values;
  const double excess = 1 - 1 / covered_data_ratio(paired, base);
  for (const auto kind :
       {SegmentKind::steps, SegmentKind::evaluation, SegmentKind::checkpoint, SegmentKind::other}) {
    if (metric != metrics::job && metric.spec().segment != kind) continue;
    const auto seconds = paired.job.segment(kind).launches;
    for (std::size_t i = 0; i < std::min(values.size(), seconds.size()); ++i)
      values[i] -= excess * seconds[i];
  }
  return values;
}

}  // namespace

std::vector<double> Gauge::log_ratios(const CaseResult& paired) const {
  if (!paired.base) return {};
  if (metric.kind == MetricKind::time) return paired_times(paired, *paired.base).log_ratios;
  const auto now = head_values(paired, metric);
  const auto base = values_of(*paired.base, metric);
  const bool falls = series_of(paired, metric).value_or(Series{}).better == Better::higher;
  std::vector<double> all;
  for (std::size_t i = 0; i < std::min(now.size(), base.size()); ++i) {
    const double log_ratio = std::log((now[i] + offset) / (base[i] + offset));
    if (!std::isfinite(log_ratio)) return {};
    all.push_back(falls ? -log_ratio : log_ratio);
  }
  return all;
}

Gauge full_gauge(const CaseResult& ends, const Metric& metric) {
  if (!metric.spec().gated || !ends.base) return {.metric = metric};
  const auto now = head_values(ends, metric);
  const auto base = values_of(*ends.base, metric);
  if (now.empty() || base.empty()) return {.metric = metric};
  return {.metric = metric, .offset = std::abs(median(now) - median(base))};
}

std::optional<Gauge> short_gauge(const CaseResult& ends, const Metric& metric) {
  if (!ends.base || ends.job.segments.empty()) return std::nullopt;
  auto gauge = full_gauge(ends, metric);
  const auto kind = metric.spec().segment;
  if (kind == SegmentKind::setup) {
    gauge.steps = 1;
    return gauge;
  }
  if (kind == SegmentKind::compile || (metric.spec().gated && !metric.spec().drifts)) {
    gauge.steps = first_steps;
  } else if (kind && kind != SegmentKind::shutdown) {
    // The launch has to reach the first occurrence on the side that has it less often.
    const auto now = ends.job.segment(*kind).count;
    const auto base = ends.base->job.segment(*kind).count;
    const auto times = std::max<std::int64_t>(base > 0 ? std::min(now, base) : now, 1);
    const auto longer = std::max(steps_covered(ends), steps_covered(*ends.base));
    gauge.steps = longer / times + 2;
    gauge.offset /= static_cast<double>(times);
  } else if (metric.kind == MetricKind::time && ends.job.followed &&
             is_spread_evenly(ends, *ends.base)) {
    gauge.steps = typical_steps;
  }
  const bool saves_time = gauge.steps > 0 && 3 * gauge.steps <= 2 * steps_covered(ends);
  return saves_time ? std::optional(gauge) : std::nullopt;
}

}  // namespace trainbench::inline engine
