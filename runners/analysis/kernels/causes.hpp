// The causes of slow kernels, each in a file of its own.
#pragma once

#include <optional>
#include <vector>

#include "runners/model/record/record.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {

using DeviceOperators = std::vector<const DeviceOperator*>;

struct KernelCause {
  Finding finding;       // The caller fills in its share and its line.
  double seconds = 0;    // This much of a step is at stake.
  DeviceOperators rows;  // It explains these operators. The costliest comes first.
};

// Each is given the operators that no earlier cause explains, with the longest first.
using KernelDetector = std::optional<KernelCause>(const DeviceOperators& rows,
                                                  const DeviceWork& device);

KernelDetector attention_with_scores;
KernelDetector no_tensor_cores;
KernelDetector misaligned_matmul;
KernelDetector slow_layout;
KernelDetector unfused_optimizer;
KernelDetector unfused_elementwise;
KernelDetector slow_kernel;
KernelDetector only_tf32;

DeviceOperators those_of(DeviceOperators rows, const auto& selected) {
  std::erase_if(rows, [&](const DeviceOperator* row) { return !selected(*row); });
  return rows;
}

double total_of(const DeviceOperators& rows, const auto& figure) {
  double total = 0;
  for (const auto* row : rows) total += std::invoke(figure, *row);
  return total;
}

// A shorter call spends its time on starting and ending, which no better kernel would save.
inline bool is_long(const DeviceOperator& row) { return row.seconds > 20e-6 * row.calls; }

inline bool multiplies(const DeviceOperator& row) {
  return row.kind == OperatorClass::matmul || row.kind == OperatorClass::convolution;
}

// Gives "aten::mm on [8192, 768] x [768, 50257]".
inline std::string operator_text(const DeviceOperator& row) {
  return fmt::format("{:.72}{}{}", row.name, row.shapes.empty() ? "" : " on ",
                     fmt::join(row.shapes, " x "));
}

}  // namespace trainbench::inline analysis
