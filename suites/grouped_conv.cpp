// Does one grouped convolution beat one call for each group? (soumith/cudnn.torch#98)
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include "reference_models/training/phases.hpp"
#include "suites/execution.hpp"
#include "suites/grouped.hpp"

namespace trainbench::grouped_conv_suite {

constexpr std::int64_t channels = 128;

const Axis groups{"groups",
                  {.smoke = {1, 32},
                   .quick = {1, 2, 4, 8, 32, 128},
                   .nightly = {1, 2, 4, 8, 32, 128},
                   .full = {1, 2, 4, 8, 16, 32, 64, 128}}};
const Size batch{"batch", {.smoke = 1, .quick = 8, .nightly = 64, .full = 64}};
const Size side{"side", {.smoke = 8, .quick = 28, .nightly = 50, .full = 50}};

const Choice<Convolve> impl{
    "impl", grouped_implementations(), {.at = {.quick = {"native", "loop"}}}};

// The report had the first. cuDNN's fastest grouped kernels take the second.
struct Format {
  at::ScalarType type;
  at::MemoryFormat layout;
};
const Choice<Format> format{
    "format",
    {{"float32", {at::kFloat, at::MemoryFormat::Contiguous}},
     {"float16_channels_last", {at::kHalf, at::MemoryFormat::ChannelsLast}}},
    {.at = {.smoke = {"float32"}, .quick = {"float32"}}}};

// A step returns the output, the input's gradient and the weight's gradient.
Workload prepare(const Case& c) {
  if (channels % c[groups] != 0)
    Case::skip(fmt::format("the groups must divide {} channels", channels));
  const auto convolve = available(c[impl], c);
  if (c[format].type != at::kFloat && (c.device().is_cpu() || calls_cudnn_directly(convolve)))
    Case::skip("float16 needs a GPU, and an impl that goes through LibTorch");
  const auto random = [&](at::IntArrayRef shape) {
    return c.randn(shape).to(c[format].type).contiguous(c[format].layout);
  };
  const std::array shape{c[batch], channels, c[side], c[side]};
  const Tensors leaves{random(shape).requires_grad_(),
                       random({channels, channels / c[groups], 3, 3}).requires_grad_()};
  const auto pass = [=, gradient = random(shape), count = c[groups]] {
    const auto output =
        in_phase("forward", [&] { return convolve(leaves[0], leaves[1], 1, 1, count); });
    const auto gradients =
        in_phase("backward", [&] { return torch::autograd::grad({output}, leaves, {gradient}); });
    return Tensors{output, gradients[0], gradients[1]};
  };
  return {.step = pass,
          .images = c[batch],
          .parameters = leaves[1].numel(),
          .precision = c[format].type,
          .result = pass};
}

CheckOutcome same_as_true_float32(const Case& whole) {
  const auto c = whole.with(batch[2]);
  const auto timed = c.prepare();
  const auto twin = c.with(format["float32"] & impl[c.is(impl["native"]) ? "loop" : "native"]);
  return close_to(as_timed(timed, timed.result), twin.prepare().result(),
                  tolerance_of({timed.precision, c.device().is_cuda() ? timed.tf32 : Tf32::off}));
}

const Pattern half = format["float16_channels_last"];
const std::vector native_half_only{half & impl["loop"], half & impl["cudnn_native"],
                                   half & impl["cudnn_loop"]};

const Suite suite{{
    .name = "grouped_conv",
    .question = "Does one grouped convolution beat one call for each group?",
    .version = 2,
    .timed = "one layer",
    .axes = {impl, groups, format},
    .sizes = {batch, side},
    .scales = {.smoke = {.note = "3x3 on 1x128x8x8, where the largest scale has 64x128x50x50."},
               .quick = {.note = "3x3 on 8x128x28x28, where the largest scale has 64x128x50x50."},
               .nightly = {.omit = native_half_only},
               .full = {.omit = native_half_only}},
    .prepare = prepare,
    .checks = {{"as it is timed, it matches another impl in float32", same_as_true_float32}},
    // The report timed none of these. Its 20x was a hand-written forward kernel against the loop.
    .contrasts = {impl["loop"] / impl["native"], impl["cudnn_loop"] / impl["cudnn_native"],
                  impl["cudnn_native"] / impl["native"], half / format["float32"]},
}};

}  // namespace trainbench::grouped_conv_suite
