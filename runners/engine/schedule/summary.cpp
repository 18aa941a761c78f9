#include "runners/engine/schedule/summary.hpp"

#include <algorithm>
#include <cmath>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/analysis/stats/launches.hpp"

namespace trainbench::inline engine {
namespace {

void set(const Pairs& pairs, const Noise& noise, std::optional<double>& centre,
         std::optional<double>& low, std::optional<double>& high) {
  if (pairs.size() == 0) return;
  const auto estimate = moderated_mean(pairs, noise);
  const double margin = estimate.margin(0.025);
  centre = std::exp(estimate.centre);
  low = high = std::nullopt;
  if (!is_informative(0, margin)) return;
  low = std::exp(estimate.centre - margin);
  high = std::exp(estimate.centre + margin);
}

}  // namespace

void summarise(Measurement& result, const Environment& environment) {
  if (result.status != Status::ok || result.launches.empty()) return;
  set(levels_of(result), usual_noise(device_type(environment), false), result.seconds, result.low,
      result.high);
  result.checksum = checksum_of(result.launches);
  for (auto& series : result.series.all) series.value = median(series.launches);
  for (auto& segment : result.job.segments) segment.seconds = median(segment.launches);
}

void estimate_contrast(Contrast& contrast, const CaseResult& subject, const CaseResult& reference,
                       const Environment& environment) {
  if (subject.status != Status::ok || reference.status != Status::ok) return;
  set(pairs_of(subject, reference),
      usual_noise(device_type(environment), !subject.ran_sequentially), contrast.ratio,
      contrast.low, contrast.high);
}

}  // namespace trainbench::inline engine
