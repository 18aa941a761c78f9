#include "reference_models/glow/flow_step.hpp"

#include <torch/nn/init.h>

namespace trainbench {
namespace {

using at::Tensor;

// The last ReLU would pass no gradient to the usual zero weights, so all three start at Glorot's.
Tensor glorot(at::IntArrayRef shape) {
  return torch::nn::init::xavier_uniform_(torch::empty(shape));
}

Tensor channels_last(const Tensor& tensor) {
  return tensor.contiguous(at::MemoryFormat::ChannelsLast);
}

// A 1x1 kernel has the same bytes in both layouts, and libraries differ on its gradient's strides.
Tensor with_strides_of(const Tensor& weight, const Tensor& gradient) {
  return weight.size(2) == 1 ? gradient.as_strided(weight.sizes(), weight.strides()) : gradient;
}

}  // namespace

FlowStep::FlowStep(std::int64_t channels, std::int64_t width)
    : scale(register_parameter("scale", torch::ones({channels, 1, 1}))),
      shift(register_parameter("shift", torch::zeros({channels, 1, 1}))),
      vectors(register_parameter("vectors", glorot({3, channels}))) {
  weights_[0] = register_parameter("weight1", channels_last(glorot({width, channels / 2, 3, 3})));
  biases_[0] = register_parameter("bias1", torch::zeros({width}));
  weights_[1] = register_parameter("weight2", glorot({width, width, 1, 1}));
  biases_[1] = register_parameter("bias2", torch::zeros({width}));
  weights_[2] = register_parameter("weight3", channels_last(glorot({width, channels, 3, 3})));
}

void FlowStep::normalise(const Tensor& images) {
  const auto [deviation, mean] = at::std_mean(images, {0, 2, 3}, /*unbiased=*/false);
  scale.copy_((deviation + 1e-6).reciprocal().view_as(scale));
  shift.copy_(-mean.view_as(shift) * scale);
}

// The middle layer has a shortcut. Adding the identity to its weight saves adding its wide input.
Subnet FlowStep::run_subnet(const Tensor& images, const Tensor& identity) const {
  Subnet subnet{.layers = {{{.weight = weights_[0], .bias = biases_[0], .padding = 1},
                            {.weight = weights_[1] + identity, .bias = biases_[1]},
                            {.weight = weights_[2], .padding = 1, .transposed = true}}},
                .activations = {channels_last(images.slice(1, images.size(1) / 2))}};
  auto& values = subnet.activations;
  // Autograd is what the backward pass by hand is checked against, so it shares no code with that.
  for (std::size_t i = 0; i < subnet.layers.size(); ++i) {
    const auto& layer = subnet.layers[i];
    values[i + 1] = at::GradMode::is_enabled() ? layer.unfused(values[i]) : layer(values[i]);
  }
  const auto halves = values.back().chunk(2, 1);
  subnet.gate = halves[0].sigmoid();
  subnet.offset = halves[1];
  return subnet;
}

void FlowStep::uncouple(const Flow& flow, const Subnet& subnet, const Tensor& at_log_gates) {
  const auto changed = flow.value.slice(1, 0, flow.value.size(1) / 2);
  const auto at_halves = flow.gradient.chunk(2, 1);
  const auto at_log_gate = at::addcmul(at_log_gates, at_halves[0], changed.sub_(subnet.offset));
  auto gradient = at::cat({at_log_gate.addcmul(at_log_gate, subnet.gate, -1), at_halves[0]}, 1);
  changed.div_(subnet.gate);
  at_halves[0].mul_(subnet.gate);
  for (auto i = subnet.layers.size(); i-- > 0;) {
    const auto at =
        subnet.layers[i].backward(subnet.activations[i], subnet.activations[i + 1], gradient);
    accumulate(weights_[i], with_strides_of(weights_[i], at.weight));
    if (biases_[i].defined()) accumulate(biases_[i], at.bias);
    gradient = at.input;
  }
  at_halves[1].add_(gradient);
}

Tensor coupled(const Tensor& input, const Subnet& subnet) {
  const auto changed = input.slice(1, 0, input.size(1) / 2);
  return at::cat({at::addcmul(subnet.offset, subnet.gate, changed), subnet.activations[0]}, 1);
}

Tensor uncoupled(const Tensor& output, const Subnet& subnet) {
  const auto changed = output.slice(1, 0, output.size(1) / 2);
  return at::cat({(changed - subnet.offset) / subnet.gate, subnet.activations[0]}, 1);
}

void accumulate(const Tensor& parameter, const Tensor& gradient) {
  auto& sum = parameter.mutable_grad();
  sum = sum.defined() ? sum + gradient : gradient.variable_data();  // Optimizers refuse a view.
}

}  // namespace trainbench
