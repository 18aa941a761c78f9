#include "runners/model/record/metric.hpp"

#include <algorithm>
#include <span>

#include "runners/system/text/units.hpp"

namespace trainbench::inline schema {

std::string Metric::format(double value) const {
  if (kind == MetricKind::time || name.ends_with("_seconds")) return format_seconds(value);
  return name.ends_with("_bytes") ? format_bytes(value) : format_count(value);
}

const MetricSpec& Metric::spec() const {
  static constexpr MetricSpec undefined;
  std::span<const MetricSpec> specs;
  if (kind == MetricKind::count) specs = metrics::counts;
  if (kind == MetricKind::measured) specs = metrics::measured;
  const auto found = std::ranges::find(specs, name, &MetricSpec::name);
  return found == specs.end() ? undefined : *found;
}

MetricKind usual_kind(std::string_view name) {
  if (name == "time") return MetricKind::time;
  return std::ranges::count(metrics::counts, name, &MetricSpec::name) > 0 ? MetricKind::count
                                                                          : MetricKind::counter;
}

}  // namespace trainbench::inline schema
