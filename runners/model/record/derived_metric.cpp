#include "runners/model/record/derived_metric.hpp"

#include <algorithm>
#include <numeric>

namespace trainbench::inline schema {
namespace {

std::vector<double> rates(const std::optional<double>& in_a_step, const Launches& launches) {
  std::vector<double> values;
  if (!in_a_step) return values;
  for (const auto& seconds : launches) {
    values.push_back(*in_a_step * static_cast<double>(seconds.size()) /
                     std::reduce(seconds.begin(), seconds.end()));
  }
  return values;
}

std::optional<double> rate(const std::optional<double>& in_a_step, const Measurement& side) {
  return in_a_step && side.seconds ? std::optional(*in_a_step / *side.seconds) : std::nullopt;
}

std::vector<double> setups(const Measurement& side) {
  return side.setups.empty() && side.setup_seconds ? std::vector{*side.setup_seconds} : side.setups;
}

}  // namespace

const std::array<DerivedMetric, 4> derived_metrics{
    {{.name = "samples_per_second",
      .words = "samples a second",
      .better = Better::higher,
      .drifts = true,
      .by_launch = [](const Measurement& side) { return rates(side.samples, side.launches); },
      .quoted = [](const Measurement& side) { return rate(side.samples, side); }},
     {.name = "tokens_per_second",
      .words = "tokens a second",
      .better = Better::higher,
      .drifts = true,
      .by_launch = [](const Measurement& side) { return rates(side.tokens, side.launches); },
      .quoted = [](const Measurement& side) { return rate(side.tokens, side); }},
     {.name = "resident_bytes",
      .words = "resident memory",
      .better = Better::lower,
      .drifts = false,
      .by_launch = [](const Measurement& side) { return side.peak_rss_by_launch; },
      .quoted = [](const Measurement& side) { return side.resident_bytes; }},
     {.name = "setup_seconds",
      .words = "set-up",
      .better = Better::lower,
      .drifts = true,
      .deviation = 0.15,
      .by_launch = setups,
      .quoted = [](const Measurement& side) { return side.setup_seconds; }}}};

const DerivedMetric* derived_metric_named(std::string_view name) {
  const auto* found = std::ranges::find(derived_metrics, name, &DerivedMetric::name);
  return found == derived_metrics.end() ? nullptr : found;
}

}  // namespace trainbench::inline schema
