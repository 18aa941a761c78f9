// Finds the operator that is furthest from its floor, where no other cause says why.
#include <algorithm>
#include <map>

#include "runners/analysis/kernels/causes.hpp"
#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

// Healthy attention takes up to five times its floor on an H100, and a healthy matmul two.
constexpr double far_multiple = 5;
constexpr double far_multiple_of_a_matmul = 3;

bool is_far_from_floor(const DeviceOperator& row) {
  const double far = row.kind == OperatorClass::matmul ? far_multiple_of_a_matmul : far_multiple;
  return row.floor_seconds && row.seconds > far * *row.floor_seconds && is_long(row);
}

const char* remedy_for_operator(const DeviceOperator& row) {
  if (row.kind == OperatorClass::convolution) {
    return "Try torch.backends.cudnn.benchmark and channels-last. Grouped, dilated and narrow "
           "convolutions have slow kernels, and so does deterministic mode.";
  }
  if (row.kind == OperatorClass::matmul)
    return "Its shape fills the card poorly. Join small or thin products into one.";
  if (row.kind == OperatorClass::attention) {
    return row.type == "float32"
               ? "Run it in bfloat16, for which there are faster kernels."
               : "Try its other backends with sdpa_kernel, and use is_causal in place of a mask.";
  }
  if (mentions(row.name, {"index", "scatter", "embedding"})) {
    return "Repeated indices are added up one after another. Use index_select or gather, or "
           "switch deterministic algorithms off.";
  }
  return "Give it contiguous inputs, or express it with other operators, or compile it.";
}

}  // namespace

std::optional<KernelCause> slow_kernel(const DeviceOperators& rows, const DeviceWork& /*device*/) {
  std::map<std::string, DeviceOperators> by_name;
  for (const auto* row : those_of(rows, is_far_from_floor)) by_name[row->name].push_back(row);
  if (by_name.empty()) return {};
  const auto gap_of = [](const auto& entry) {
    return total_of(entry.second, &DeviceOperator::gap);
  };
  const auto most = std::ranges::max_element(by_name, {}, gap_of);
  const auto& worst = *most->second.front();
  const double seconds = total_of(most->second, &DeviceOperator::seconds);
  return KernelCause{
      .finding = {.kind = FindingKind::slow_kernel,
                  .message = fmt::format(
                      "{} takes {} a step against a floor of {}. The slowest is {}, in {}",
                      worst.name, format_seconds(seconds), format_seconds(seconds - gap_of(*most)),
                      operator_text(worst), worst.kernel),
                  .stake = Stake::ceiling,
                  .remedy = remedy_for_operator(worst),
                  .lever = worst.kind == OperatorClass::convolution ? "cudnn_autotuning" : ""},
      .seconds = gap_of(*most),
      .rows = most->second};
}

}  // namespace trainbench::inline analysis
