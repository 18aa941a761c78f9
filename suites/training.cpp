#include "suites/training.hpp"

#include <fmt/format.h>
#include <torch/types.h>

#include "runners/suite/cuda/cuda.hpp"
#include "suites/images.hpp"

namespace trainbench {

Workload training(Recipe recipe, Feed feed, std::int64_t images) {
  const auto trainer = std::make_shared<Trainer>(std::move(recipe), std::move(feed));
  return {.step = [=] { trainer->step(); },
          .images = images,
          .parameters = parameter_count(*trainer->recipe().model),
          .precision = trainer->recipe().precision,
          .result = [=] { return Tensors{trainer->step()}; }};
}

Loader one_batch(const Case& c, std::int64_t size, int side) {
  return preloaded(batches_of(images_for(c).train, {.size = size, .side = side}), 1, c.device());
}

Check loss_falls(const Pattern& smaller) {
  return {"training lowers the loss", [=](const Case& c) -> CheckOutcome {
            constexpr int steps = 8;
            const auto workload = c.with(smaller).prepare();
            // From the very start: a loss that has exploded has a long way to fall.
            const auto before = workload.result()[0].item<double>();
            for (int i = 1; i < steps; ++i) workload.step();
            const auto after = workload.result()[0].item<double>();
            return {after < before,
                    fmt::format("{:.6g}, and {:.6g} after {} steps", before, after, steps)};
          }};
}

Tensors output_and_gradients(Layer& network, const at::Tensor& input, at::ScalarType precision) {
  network.eval();
  network.zero_grad();
  at::Tensor output;
  {
    const Autocast autocast(input.device(), precision);
    output = network.forward(input).to(at::kFloat);
  }
  // Large, so that float16 gradients do not underflow.
  output.backward((256 * at::randn(output.sizes())).to(output.device()));
  network.train();
  auto gradients = gradients_of(network.parameters());
  for (auto& gradient : gradients) gradient = gradient.flatten();
  return {output, at::cat(gradients)};
}

at::ScalarType compute_type(Precision precision, const Case& c) {
  if (precision == Precision::tf32 || precision == Precision::bf16) {
    if (!c.device().is_cuda() || !cuda::properties(c.device().index()).has_tf32_and_bfloat16) {
      Case::skip("tf32 and bf16 need a CUDA GPU from Ampere on; on a CPU, mixed is bfloat16");
    }
    if (precision == Precision::bf16) return at::kBFloat16;
  }
  return precision == Precision::mixed ? mixed_precision_for(c.device()) : at::kFloat;
}

const std::vector<Choice<at::MemoryFormat>::Option>& layouts() {
  static const std::vector<Choice<at::MemoryFormat>::Option> options{
      {"contiguous", at::MemoryFormat::Contiguous},
      {"channels_last", at::MemoryFormat::ChannelsLast}};
  return options;
}

}  // namespace trainbench
