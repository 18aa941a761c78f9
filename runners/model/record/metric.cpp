#include "runners/model/record/metric.hpp"

#include <algorithm>

#include "runners/system/text/units.hpp"

namespace trainbench::inline schema {

std::string Metric::format(double value) const {
  if (kind == MetricKind::time || (kind == MetricKind::figure && name.ends_with("_seconds")))
    return format_seconds(value);
  return name.ends_with("_bytes") ? format_bytes(value) : format_count(value);
}

MetricKind usual_kind(std::string_view name) {
  if (name == "time") return MetricKind::time;
  const auto named = [&](const Count& count) { return name == count.name; };
  return std::ranges::any_of(counts, named) ? MetricKind::count : MetricKind::counter;
}

}  // namespace trainbench::inline schema
