// A fused attention kernel never writes the matrix of scores to memory. Attention that is spelt
// out, or that falls back to its math backend, goes over that matrix again and again.
#include <algorithm>

#include "runners/analysis/kernels/causes.hpp"
#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

bool is_like(const Shape& shape, const Shape& scores) {
  return shape.size() >= 3 && values_in(shape) == values_in(scores) &&
         std::is_permutation(shape.end() - 2, shape.end(), scores.end() - 2);
}

bool touches(const DeviceOperator& row, const Shape& scores) {
  if (std::ranges::any_of(row.shapes, [&](const Shape& one) { return is_like(one, scores); }))
    return true;
  if (row.kind != OperatorClass::matmul || row.shapes.size() != 2) return false;
  auto output = row.shapes[0];
  output.back() = row.shapes[1].back();
  return is_like(output, scores);
}

bool is_softmax(const DeviceOperator& row) {
  return mentions(row.name, {"softmax"}) && !mentions(row.name, {"log_softmax", "logsoftmax"});
}

// Scores are what a softmax is taken of, and what a batched product then reads.
std::vector<Shape> scores_in(const DeviceOperators& rows) {
  std::vector<Shape> found;
  for (const auto* softmax : those_of(rows, is_softmax)) {
    for (const auto& shape : softmax->shapes) {
      const auto reads_it = [&](const DeviceOperator* row) {
        return row->kind == OperatorClass::matmul && !row->shapes.empty() &&
               is_like(row->shapes[0], shape);
      };
      if (shape.size() >= 3 && std::ranges::any_of(rows, reads_it)) found.push_back(shape);
    }
  }
  return found;
}

}  // namespace

std::optional<KernelCause> attention_with_scores(const DeviceOperators& rows,
                                                 const DeviceWork& device) {
  const auto scores = scores_in(rows);
  const auto is_batched = [](const DeviceOperator& row) { return row.name.ends_with("bmm"); };
  // Without shapes, only batched products and a softmax are left to go by.
  const auto unshaped =
      those_of(rows, [](const DeviceOperator& row) { return row.shapes.empty(); });
  const bool guesses = scores.empty() && !those_of(unshaped, is_softmax).empty() &&
                       !those_of(unshaped, is_batched).empty();
  const auto own = those_of(rows, [&](const DeviceOperator& row) {
    return row.in_math_attention || (guesses && (is_softmax(row) || is_batched(row))) ||
           std::ranges::any_of(scores, [&](const Shape& shape) { return touches(row, shape); });
  });
  if (own.empty()) return {};
  const bool fell_back = std::ranges::any_of(own, &DeviceOperator::in_math_attention);
  const double seconds = total_of(own, &DeviceOperator::seconds);
  KernelCause cause{
      .finding =
          {.kind = FindingKind::unfused_attention,
           .message = fmt::format(
               "{} builds its whole {}matrix of scores, and the operators on it take {} a step",
               fell_back ? "scaled_dot_product_attention falls back to its math backend, which"
                         : "attention",
               scores.empty() ? "" : fmt::format("{} ", scores.front()), format_seconds(seconds)),
           .stake = Stake::cost,
           .remedy = fell_back
                         ? "Give it inputs that a fused kernel takes: bfloat16 or float16, or "
                           "in float32 as many key heads as query heads. Under "
                           "sdpa_kernel without MATH, PyTorch says what is in the way."
                         : "Use F.scaled_dot_product_attention. nn.MultiheadAttention does if it "
                           "is given "
                           "need_weights=False, and a Hugging Face model with "
                           "attn_implementation=\"sdpa\"."},
      .seconds = seconds,
      .rows = own};
  if (scores.empty() || !device.peaks) return cause;
  // A fused kernel still has to do the products.
  const double floor = total_of(own, [&](const DeviceOperator& row) {
    return row.flops / (row.type == "float32" ? device.peaks->float32 : device.peaks->half);
  });
  cause.seconds -= floor;
  cause.finding.stake = Stake::ceiling;
  cause.finding.message += ", where a fused kernel would need " + format_seconds(floor);
  return cause;
}

}  // namespace trainbench::inline analysis
