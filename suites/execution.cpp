#include "suites/execution.hpp"

#include "reference_models/training/precision.hpp"
#include "runners/suite/cuda/cuda.hpp"

namespace trainbench {
namespace {

constexpr int replays_compared = 20;

// The first step is left out: a graph runs it eagerly too, and it may set ActNorm.
Tensors change_of_weights(const Case& c) {
  const auto workload = c.prepare();
  workload.step();
  auto change = workload.weights();
  for (int i = 0; i < replays_compared; ++i) workload.step();
  const auto after = workload.weights();
  for (std::size_t i = 0; i < change.size(); ++i) change[i] = after[i] - change[i];
  return change;
}

}  // namespace

const std::vector<Choice<Precision>::Option>& precisions() {
  static const std::vector<Choice<Precision>::Option> options{{"fp32", {}},
                                                              {"tf32", {.tf32 = Tf32::on}},
                                                              {"mixed", {at::kHalf}},
                                                              {"bf16", {at::kBFloat16}}};
  return options;
}

Precision available(Precision precision, const Case& c) {
  if (precision.tf32 == Tf32::on || precision.type == at::kBFloat16) {
    if (!c.device().is_cuda() || !cuda::properties(c.device().index()).has_tf32_and_bfloat16)
      Case::skip("tf32 and bf16 need a CUDA GPU from Ampere on; on a CPU, mixed is bfloat16");
  }
  if (precision.type == at::kHalf) precision.type = mixed_precision_for(c.device());
  return precision;
}

// Bfloat16 rounds to 8 bits, and float16 and TF32 to 11. Each operand and each result is rounded,
// and TF32 may truncate. In float32, the error is that of cuDNN's Winograd and FFT algorithms.
double tolerance_of(Precision precision) {
  if (precision.type == at::kBFloat16) return 4 * 0x1p-8;
  return precision.type == at::kHalf || precision.tf32 != Tf32::off ? 8 * 0x1p-11 : 2e-4;
}

const std::vector<Choice<at::MemoryFormat>::Option>& layouts() {
  static const std::vector<Choice<at::MemoryFormat>::Option> options{
      {"contiguous", at::MemoryFormat::Contiguous},
      {"channels_last", at::MemoryFormat::ChannelsLast}};
  return options;
}

Choice<bool> execution_axis(bool graphs_by_default) {
  const std::vector<std::string> eager{"eager"};
  const auto on_a_gpu = graphs_by_default ? std::vector<std::string>{"eager", "graph"} : eager;
  return {
      "execution", {{"eager", false}, {"graph", true}}, {.at = {eager, eager, on_a_gpu, on_a_gpu}}};
}

Pattern eager_cases() { return {{{"execution", "eager"}}}; }
Pattern graph_cases() { return {{{"execution", "graph"}}}; }

DeviceStep executed(const Case& c, DeviceStep work) {
  return c.is(graph_cases()) ? graphed(std::move(work), c.device()) : work;
}

Check graph_matches_eager(const Pattern& smaller) {
  const auto run = [=](const Case& whole) -> CheckOutcome {
    const auto c = whole.with(smaller & schedule_steps[replays_compared] &
                              distinct_batches[replays_compared + 1]);
    const auto expected = change_of_weights(c.with(eager_cases()));
    if (!expected.front().any().item<bool>()) return {false, "the eager weights did not move"};
    return close_to(change_of_weights(c), expected, 0.01);
  };
  return {
      .name = "20 replays move the weights as eager steps do", .run = run, .only = graph_cases()};
}

}  // namespace trainbench
