// A convolution with its bias and the ReLU after it. cuDNN does the three in one kernel, where
// separate operators would each go over the whole output.
#pragma once

#include <ATen/core/Tensor.h>

namespace trainbench {

struct ConvolutionRelu {
  at::Tensor weight;
  at::Tensor bias;  // Only a transposed one may lack it.
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  bool transposed = false;

  struct Gradients {
    at::Tensor input;
    at::Tensor weight;
    at::Tensor bias;
  };

  // It is fused where the device can, and autograd follows it either way.
  [[nodiscard]] at::Tensor operator()(const at::Tensor& input) const;

  // Runs the separate operators, which autograd differentiates with no help.
  [[nodiscard]] at::Tensor unfused(const at::Tensor& input) const;

  // `gradient` is the output's. The input's is left undefined unless it is wanted.
  [[nodiscard]] Gradients backward(const at::Tensor& input, const at::Tensor& output,
                                   const at::Tensor& gradient, bool wants_input = true) const;
};

}  // namespace trainbench
