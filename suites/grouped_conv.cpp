// Does one grouped convolution beat one call for each group? (soumith/cudnn.torch#98)
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include "reference_models/networks/layers.hpp"
#include "reference_models/training/phases.hpp"
#include "runners/suite/cuda/cuda.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench::grouped_conv_suite {

constexpr std::int64_t channels = 128;

const Axis groups{"groups",
                  {.smoke = {1, 32},
                   .quick = {1, 2, 4, 8, 32, 128},
                   .nightly = {1, 2, 4, 8, 32, 128},
                   .full = {1, 2, 4, 8, 16, 32, 64, 128}}};
const Size batch{"batch", {.smoke = 1, .quick = 8, .nightly = 64, .full = 64}};
const Size side{"side", {.smoke = 8, .quick = 28, .nightly = 50, .full = 50}};

using Operands = cuda::ConvolutionOperands;
using Pass = cuda::ConvolutionPass;

template <Convolve convolve>
Pass through_libtorch(const Operands& o) {
  return [=, leaves = Tensors{o.input.requires_grad_(), o.weight.requires_grad_()}] {
    const auto output =
        in_phase("forward", [&] { return convolve(o.input, o.weight, 1, 1, o.groups); });
    const auto gradients = in_phase(
        "backward", [&] { return torch::autograd::grad({output}, leaves, {o.output_gradient}); });
    return Tensors{output, gradients[0], gradients[1]};
  };
}

template <bool call_per_group>
Pass through_cudnn(const Operands& o) {
  if (!o.input.is_cuda()) Case::skip("direct cuDNN calls need a CUDA GPU");
  return cuda::cudnn_convolution(o, call_per_group);
}

const Choice<Pass (*)(const Operands&)> impl{
    "impl",
    {{"native", through_libtorch<convolve_grouped>},
     {"loop", through_libtorch<convolve_per_group>,
      "deliberately bad: a call for each group, with a split and a concatenation"},
     {"cudnn_native", through_cudnn<false>},
     {"cudnn_loop", through_cudnn<true>,
      "deliberately bad: the reported cuDNN call for each group"}},
    {.at = {.quick = {"native", "loop"}}}};

Workload prepare(const Case& c) {
  if (channels % c[groups] != 0)
    Case::skip(fmt::format("the groups must divide {} channels", channels));
  const std::array shape{c[batch], channels, c[side], c[side]};
  const auto pass = c[impl](
      {c.randn(shape), c.randn({channels, channels / c[groups], 3, 3}), c.randn(shape), c[groups]});
  return {.step = pass,
          .images = c[batch],
          .parameters = channels * channels / c[groups] * 9,
          .result = pass};
}

const Suite suite{{
    .name = "grouped_conv",
    .question = "Does one grouped convolution beat one call for each group?",
    .timed = "one layer",
    .axes = {impl, groups},
    .sizes = {batch, side},
    .scales = {.smoke = {.note = "3x3 on 1x128x8x8, not the reported 64x128x50x50."},
               .quick = {.note = "3x3 on 8x128x28x28, not the reported 64x128x50x50."}},
    .prepare = prepare,
    .checks = {same_result_across(impl["native"], impl["loop"], 1e-3, batch[2])},
    .contrasts = {(impl["loop"] / impl["native"])
                      .reported("a kernel written for one channel a group (M40 era)", 20,
                                groups[128]),
                  (impl["cudnn_loop"] / impl["cudnn_native"])
                      .reported("a kernel written for one channel a group (M40 era)", 20,
                                groups[128]),
                  impl["cudnn_native"] / impl["native"]},
}};

}  // namespace trainbench::grouped_conv_suite
