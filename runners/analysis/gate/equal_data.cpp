#include "runners/analysis/gate/equal_data.hpp"

#include <cmath>

namespace trainbench::inline analysis {
namespace {

constexpr double least_change_of_batch = 0.02;  // Both are logarithms.
// An agent collects its data in bursts, so the amount depends on where a launch stops.
constexpr double least_change_of_inputs = 0.15;

double log_ratio_of(const std::optional<double>& head, const std::optional<double>& base) {
  return head > 0 && base > 0 ? std::log(*head / *base) : 0;
}

}  // namespace

// More tokens in as many samples are not more data, because they may be padding.
double data_ratio(const Measurement& head, const Measurement& base) {
  auto change = log_ratio_of(samples_a_step(head), samples_a_step(base));
  if ((head.job.inputs > 0) != (base.job.inputs > 0)) return 1;
  if (head.job.inputs > 0) return std::abs(change) > least_change_of_inputs ? std::exp(change) : 1;
  if (head.tokens && base.tokens) {
    const auto of_tokens = log_ratio_of(head.tokens, base.tokens);
    if (std::abs(of_tokens) < std::abs(change) || (change < 0 && of_tokens > 0)) change = of_tokens;
  }
  if (std::abs(change) < least_change_of_batch) return 1;
  // The batch is read from a tensor's shape, which a mere reshape changes too. The FLOPs tell.
  const auto flops = log_ratio_of(value_of(head, metrics::flops), value_of(base, metrics::flops));
  const bool counted = value_of(head, metrics::flops) > 0 && value_of(base, metrics::flops) > 0;
  return !counted || flops / change > 0.3 ? std::exp(change) : 1;
}

double covered_data_ratio(const Measurement& head, const Measurement& base) {
  return data_ratio(head, base) * static_cast<double>(steps_covered(head) + 1) /
         static_cast<double>(steps_covered(base) + 1);
}

Pairs paired_times(const Measurement& head, const Measurement& base) {
  return pairs_of(head, base).slowed_by(1 / data_ratio(head, base));
}

}  // namespace trainbench::inline analysis
