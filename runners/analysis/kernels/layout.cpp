// Tensor cores convolve channels-last data. Given channels-first data, the library transposes it
// before and after each convolution, and batch norm runs its slower kernels.
#include <algorithm>

#include "runners/analysis/kernels/causes.hpp"
#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double telling_share = 0.05;  // Transposes are this much of the convolutions' time.

}  // namespace

std::optional<KernelCause> slow_layout(const DeviceOperators& rows, const DeviceWork& /*device*/) {
  const auto convolutions = those_of(rows, [](const DeviceOperator& row) {
    return row.kind == OperatorClass::convolution || row.layout_seconds > 0;
  });
  const auto time_in = [&](const auto& selected) {
    return total_of(those_of(convolutions, selected), &DeviceOperator::seconds);
  };
  const double all =
      time_in([](const auto& row) { return row.kind == OperatorClass::convolution; });
  const double transposes = total_of(convolutions, &DeviceOperator::layout_seconds);
  if (all == 0 || transposes < telling_share * all) return {};
  const bool partly_done =
      time_in([](const auto& row) { return row.layout == Layout::channels_last; }) > all / 2;
  const auto norms = those_of(rows, [](const DeviceOperator& row) {
    return row.layout == Layout::channels_first && mentions(row.name, {"batch_norm"});
  });
  const double slower = total_of(norms, &DeviceOperator::gap);
  KernelCause cause{
      .finding =
          {.kind = FindingKind::slow_layout,
           .message = fmt::format(
               "the convolutions spend {} a step on changing their data's memory format",
               format_seconds(transposes)),
           .stake = slower > 0 ? Stake::ceiling : Stake::saving,
           .remedy =
               partly_done
                   ? "Most inputs are channels-last already. Convert the weights too, and look "
                     "for a contiguous() or reshape that undoes the format."
                   : "Give the model and its input memory_format=torch.channels_last, or "
                     "channels_last_3d for volumes.",
           .lever = partly_done ? "" : "channels_last"},
      .seconds = transposes + slower,
      .rows =
          those_of(convolutions, [](const DeviceOperator& row) { return row.layout_seconds > 0; })};
  if (slower > 0)
    cause.finding.message += fmt::format(
        ", and channels-first batch norm takes {} more than its floor", format_seconds(slower));
  cause.rows.insert(cause.rows.end(), norms.begin(), norms.end());
  return cause;
}

}  // namespace trainbench::inline analysis
