// Tensor cores multiply about fifteen times as fast as a card's float32 units, in a 16-bit type. In
// float32 they work only if TF32 is allowed, which for matmuls it is not by default.
#include <algorithm>

#include "runners/analysis/kernels/causes.hpp"
#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

bool is_wide(const DeviceOperator& row) { return row.type == "float32" || row.type == "float64"; }

// No float32 unit could be faster than its peak, and a product that only waits for memory would
// gain nothing.
bool runs_without_them(const DeviceOperator& row, const std::optional<Peaks>& peaks) {
  if (!multiplies(row) || !is_long(row) ||
      mentions(row.kernel, {"tf32", "xf32", "tensorop", "wmma", "nvjet"}))
    return false;
  if (row.flops == 0 || !peaks)
    return mentions(row.kernel, {"simt", "sgemm", "dgemm", "scudnn", "ffma"});
  return is_wide(row) && row.flops / row.seconds < peaks->float32 &&
         row.flops / peaks->float32 > row.bytes / peaks->bytes_per_second;
}

double gap_to_half_precision(const DeviceOperator& row, const Peaks& peaks) {
  if (row.flops == 0) return 0;
  return std::max(
      0.0, row.seconds - std::max(row.flops / peaks.half, row.bytes / 2 / peaks.bytes_per_second));
}

}  // namespace

std::optional<KernelCause> no_tensor_cores(const DeviceOperators& rows, const DeviceWork& device) {
  const auto& peaks = device.peaks;
  auto own =
      those_of(rows, [&](const DeviceOperator& row) { return runs_without_them(row, peaks); });
  if (own.empty()) return {};
  const double seconds = total_of(own, &DeviceOperator::seconds);
  const auto& worst = *own.front();
  const bool has_tf32 = (!peaks || peaks->tf32 > 0) && worst.type != "float64";
  const bool is_mixed = std::ranges::any_of(device.operators, [](const DeviceOperator& row) {
    return multiplies(row) && row.type.ends_with("16");
  });
  const auto* autocast = is_mixed ? "Bring these products under the autocast that the others have."
                         : worst.type == "float64" ? "Train in float32, under torch.autocast."
                         : has_tf32 ? "Use torch.autocast with bfloat16."
                                    : "Use torch.autocast with float16, and a GradScaler.";
  KernelCause cause{
      .finding = {.kind = FindingKind::no_tensor_cores,
                  .message = fmt::format(
                      "products in {} run without tensor cores for {} a step, such as {} in {}",
                      worst.type.empty() ? "full precision" : worst.type, format_seconds(seconds),
                      operator_text(worst), worst.kernel),
                  .stake = Stake::cost,
                  .remedy = fmt::format("{}{}", autocast,
                                        has_tf32 ? " Or keep float32, and allow TF32 with "
                                                   "torch.set_float32_matmul_precision(\"high\")."
                                                 : ""),
                  .lever = is_mixed ? (has_tf32 ? "tf32" : "") : "mixed_precision"},
      .seconds = seconds,
      .rows = own};
  const auto sized = those_of(own, [](const DeviceOperator& row) { return row.flops > 0; });
  if (!peaks || total_of(sized, &DeviceOperator::seconds) < seconds / 2) return cause;
  const auto gap = [&](const DeviceOperator& row) { return gap_to_half_precision(row, *peaks); };
  cause.finding.message += fmt::format(
      ". They reach {:.3g} TFLOP/s, and the tensor cores' peak is {:.3g}",
      total_of(sized, &DeviceOperator::flops) / total_of(sized, &DeviceOperator::seconds) / 1e12,
      peaks->half / 1e12);
  cause.finding.stake = Stake::ceiling;
  // The same cure gives attention its 16-bit kernels.
  for (const auto* row : rows) {
    if (row->kind == OperatorClass::attention && is_wide(*row)) cause.rows.push_back(row);
  }
  cause.seconds = total_of(cause.rows, gap);
  return cause;
}

// A 16-bit type has twice the rate of TF32 and half of its bytes, so it halves every floor.
std::optional<KernelCause> only_tf32(const DeviceOperators& /*rows*/, const DeviceWork& device) {
  DeviceOperators wide;
  double narrow = 0;
  for (const auto& row : device.operators) {
    if (multiplies(row) && (row.type != "float32" || runs_without_them(row, device.peaks)))
      narrow += row.seconds;
    if (row.type == "float32" && row.phase != "optimizer") wide.push_back(&row);
  }
  const double products = total_of(those_of(wide, multiplies), &DeviceOperator::seconds);
  if (products <= 4 * narrow || !device.peaks || device.peaks->tf32 == 0) return {};
  const double floor =
      total_of(wide, [](const DeviceOperator& row) { return row.floor_seconds.value_or(0); });
  return KernelCause{
      .finding = {.kind = FindingKind::slow_precision,
                  .message = fmt::format(
                      "the model runs in float32, with TF32 for its products. Its floor is {} a "
                      "step, and a 16-bit type would halve that",
                      format_seconds(floor)),
                  .remedy = "Use torch.autocast with bfloat16.",
                  .lever = "mixed_precision"},
      .seconds = floor / 2};
}

}  // namespace trainbench::inline analysis
