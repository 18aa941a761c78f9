// One step of Glow holds the weights of its mixing, and the affine coupling that follows it.
// Images stay channels-last throughout, which oneDNN and cuDNN take without reordering.
#pragma once

#include <array>

#include <torch/nn/module.h>

#include "reference_models/glow/mixing.hpp"
#include "reference_models/networks/convolution_relu.hpp"

namespace trainbench {

// One run of the network that turns half of the channels into the other half's gate and offset.
struct Subnet {
  std::array<ConvolutionRelu, 3> layers;
  std::array<at::Tensor, 4> activations;  // The input is first.
  at::Tensor gate;
  at::Tensor offset;
};

class FlowStep : public torch::nn::Module {
 public:
  FlowStep(std::int64_t channels, std::int64_t width);

  // Sets ActNorm, so that these images get zero mean and unit variance.
  void normalise(const at::Tensor& images);

  // A coupling leaves its second half alone, so either its input or its output will do. `identity`
  // is a 1x1 convolution of the subnet's width that changes nothing.
  [[nodiscard]] Subnet run_subnet(const at::Tensor& images, const at::Tensor& identity) const;

  // Turns the coupling's output and gradient into its input's, in place, and adds to the subnet's
  // gradients. `at_log_gates` is the loss's gradient at the logarithm of each gate, a scalar.
  void uncouple(const Flow& flow, const Subnet& subnet, const at::Tensor& at_log_gates);

  at::Tensor scale, shift, vectors;

 private:
  std::array<at::Tensor, 3> weights_;
  std::array<at::Tensor, 3> biases_;  // The last layer has none.
};

at::Tensor coupled(const at::Tensor& input, const Subnet& subnet);
at::Tensor uncoupled(const at::Tensor& output, const Subnet& subnet);

// Adds to a parameter's gradient, as autograd would.
void accumulate(const at::Tensor& parameter, const at::Tensor& gradient);

}  // namespace trainbench
