#include "reference_models/networks/convolution_relu.hpp"

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/custom_function.h>

namespace trainbench {
namespace {

using at::Tensor;

Tensor fused_where_possible(const ConvolutionRelu& layer, const Tensor& input) {
  const bool fuses = input.is_cuda() && input.scalar_type() == at::kFloat && !layer.transposed;
  if (!fuses) return layer.unfused(input);
  return at::cudnn_convolution_relu(input, layer.weight, layer.bias, {layer.stride, layer.stride},
                                    {layer.padding, layer.padding}, {1, 1}, 1);
}

// LibTorch has no derivative for cuDNN's fused operator.
struct FusedForward : torch::autograd::Function<FusedForward> {
  using Context = torch::autograd::AutogradContext;

  static Tensor forward(Context* context, const Tensor& input, const Tensor& weight,
                        const Tensor& bias, std::int64_t stride, std::int64_t padding) {
    auto output = fused_where_possible({weight, bias, stride, padding}, input);
    context->save_for_backward({input, weight, bias, output});
    context->saved_data = {{"stride", stride}, {"padding", padding}};
    return output;
  }

  static std::vector<Tensor> backward(Context* context, const std::vector<Tensor>& gradients) {
    const auto saved = context->get_saved_variables();
    const ConvolutionRelu layer{saved[1], saved[2], context->saved_data["stride"].toInt(),
                                context->saved_data["padding"].toInt()};
    const auto at = layer.backward(saved[0], saved[3], gradients[0], context->needs_input_grad(0));
    return {at.input, at.weight, at.bias, {}, {}};
  }
};

}  // namespace

Tensor ConvolutionRelu::operator()(const Tensor& input) const {
  if (transposed || at::autocast::is_autocast_enabled(input.device().type())) return unfused(input);
  if (!at::GradMode::is_enabled()) return fused_where_possible(*this, input);
  return FusedForward::apply(input, weight, bias, stride, padding);
}

Tensor ConvolutionRelu::unfused(const Tensor& input) const {
  return (transposed ? at::conv_transpose2d(input, weight, bias, stride, padding)
                     : at::conv2d(input, weight, bias, stride, padding))
      .relu_();
}

ConvolutionRelu::Gradients ConvolutionRelu::backward(const Tensor& input, const Tensor& output,
                                                     const Tensor& gradient,
                                                     bool wants_input) const {
  const auto [at_input, at_weight, at_bias] =
      at::convolution_backward(at::threshold_backward(gradient, output, 0), input, weight,
                               output.sizes().slice(1, 1), {stride, stride}, {padding, padding},
                               {1, 1}, transposed, {0, 0}, 1, {wants_input, true, bias.defined()});
  return {at_input, at_weight, at_bias};
}

}  // namespace trainbench
