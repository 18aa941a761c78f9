// A kernel that only moves memory can be at its own floor and still be needless. Fused with its
// neighbours, it would work on values that are already in registers.
#include <algorithm>
#include <map>
#include <ranges>

#include "runners/analysis/kernels/causes.hpp"
#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

std::string leading_names(const DeviceOperators& rows) {
  std::map<std::string, double> seconds;
  for (const auto* row : rows) seconds[row->name] += row->seconds;
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& [name, time] : seconds)
    ranked.emplace(time, fmt::format("{:.60} {}", name, format_seconds(time)));
  return fmt::format("{}", fmt::join(ranked | std::views::values | std::views::take(3), ", "));
}

}  // namespace

std::optional<KernelCause> unfused_optimizer(const DeviceOperators& rows,
                                             const DeviceWork& /*device*/) {
  const auto own = those_of(rows, [](const DeviceOperator& row) {
    return row.phase == "optimizer" &&
           (row.kind == OperatorClass::elementwise || row.kind == OperatorClass::multi_tensor);
  });
  const auto is_fused = [](const DeviceOperator* row) {
    return mentions(row->name + row->kernel, {"fused", "adamfunctor"});
  };
  if (own.empty() || std::ranges::any_of(own, is_fused)) return {};
  const double seconds = total_of(own, &DeviceOperator::seconds);
  return KernelCause{
      .finding = {.kind = FindingKind::slow_optimizer,
                  .message = fmt::format(
                      "the optimizer goes over the weights several times, in {} a step: {}",
                      format_seconds(seconds), leading_names(own)),
                  .stake = Stake::cost,
                  .remedy = "Give Adam, AdamW or SGD fused=True.",
                  .lever = "fused_optimizer"},
      .seconds = seconds,
      .rows = own};
}

std::optional<KernelCause> unfused_elementwise(const DeviceOperators& rows,
                                               const DeviceWork& device) {
  const auto own = those_of(rows, [](const DeviceOperator& row) {
    return row.phase != "optimizer" &&
           (row.kind == OperatorClass::elementwise || row.kind == OperatorClass::normalisation);
  });
  if (own.empty()) return {};
  const bool compiled = std::ranges::any_of(device.operators, [](const DeviceOperator& row) {
    return row.kind == OperatorClass::compiled;
  });
  const double fusable = total_of(own, &DeviceOperator::fusable_seconds);
  return KernelCause{
      .finding = {.kind = FindingKind::unfused_elementwise,
                  .message = fmt::format("kernels that only move memory take {} a step: {}. Fusing "
                                         "each run of them into its longest would save {}",
                                         format_seconds(total_of(own, &DeviceOperator::seconds)),
                                         leading_names(own), format_seconds(fusable)),
                  .remedy =
                      compiled
                          ? "These run outside the compiled code. Compile the loss with the model, "
                            "and look for graph breaks with TORCH_LOGS=graph_breaks."
                          : "Use torch.compile, on the model and its loss together.",
                  .lever = compiled ? "" : "compile"},
      .seconds = fusable,
      .rows = those_of(
          own, [](const DeviceOperator& row) { return row.fusable_seconds > row.seconds / 2; })};
}

}  // namespace trainbench::inline analysis
