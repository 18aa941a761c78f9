#include "reference_models/networks/layers.hpp"

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include "reference_models/networks/convolution_relu.hpp"

namespace trainbench {
namespace {

namespace nn = torch::nn;
using at::Tensor;
using Function = std::function<Tensor(const Tensor&)>;

// A function, and the modules whose parameters it uses.
class Composite : public Layer {
 public:
  Composite(Function function, const std::vector<std::shared_ptr<nn::Module>>& parts)
      : function_(std::move(function)) {
    for (std::size_t i = 0; i < parts.size(); ++i) register_module(std::to_string(i), parts[i]);
  }
  Tensor forward(const Tensor& input) override { return function_(input); }

 private:
  Function function_;
};

LayerPtr compose(Function function, const std::vector<std::shared_ptr<nn::Module>>& parts) {
  return std::make_shared<Composite>(std::move(function), parts);
}

template <typename Holder>
LayerPtr wrap(const Holder& module) {
  return compose([inner = module.ptr()](const Tensor& x) { return inner->forward(x); },
                 {module.ptr()});
}

nn::Conv2dOptions options_for(const Conv& s) {
  return nn::Conv2dOptions(s.in, s.out, s.kernel)
      .stride(s.stride)
      .padding(s.padding)
      .groups(s.groups);
}

}  // namespace

Tensor convolve_grouped(const Tensor& input, const Tensor& weight, std::int64_t stride,
                        std::int64_t padding, std::int64_t groups) {
  return at::conv2d(input, weight, {}, stride, padding, 1, groups);
}

Tensor convolve_per_group(const Tensor& input, const Tensor& weight, std::int64_t stride,
                          std::int64_t padding, std::int64_t groups) {
  const auto inputs = input.chunk(groups, 1);
  const auto weights = weight.chunk(groups, 0);
  std::vector<Tensor> outputs(groups);
  for (std::int64_t g = 0; g < groups; ++g)
    outputs[g] = at::conv2d(inputs[g], weights[g], {}, stride, padding);
  return at::cat(outputs, 1);
}

LayerPtr conv(const Conv& shape) { return wrap(nn::Conv2d(options_for(shape))); }

LayerPtr transposed_conv(const Conv& s) {
  return wrap(nn::ConvTranspose2d(
      nn::ConvTranspose2dOptions(s.in, s.out, s.kernel).stride(s.stride).padding(s.padding)));
}

LayerPtr conv_relu(const Conv& s) {
  const auto parts = nn::Conv2d(options_for(s)).ptr();
  const auto forward = [=](const Tensor& x) {
    return ConvolutionRelu{parts->weight, parts->bias, s.stride, s.padding}(x);
  };
  return compose(forward, {parts});
}

ConvNorm::ConvNorm(const Conv& shape)
    : shape_(shape),
      weight_(register_parameter("weight", nn::Conv2d(options_for(shape).bias(false))->weight)),
      norm_(register_module("norm", wrap(nn::BatchNorm2d(shape.out)))) {}

Tensor ConvNorm::forward(const Tensor& input) {
  input_shape_.assign(input.sizes().begin(), input.sizes().end());
  return norm_->forward(
      shape_.convolve(input, weight_, shape_.stride, shape_.padding, shape_.groups));
}

LayerPtr conv_norm(const Conv& shape) { return std::make_shared<ConvNorm>(shape); }

LayerPtr conv_norm_relu(const Conv& shape) { return chain({conv_norm(shape), relu()}); }

LayerPtr linear(std::int64_t in, std::int64_t out, bool bias) {
  return wrap(nn::Linear(nn::LinearOptions(in, out).bias(bias)));
}

LayerPtr apply(Function function) { return compose(std::move(function), {}); }

LayerPtr relu() {
  return apply([](const Tensor& x) { return x.relu_(); });
}

LayerPtr max_pool(std::int64_t kernel, std::int64_t stride, std::int64_t padding) {
  return apply([=](const Tensor& x) { return at::max_pool2d(x, kernel, stride, padding); });
}

LayerPtr global_max_pool() {
  return apply([](const Tensor& x) { return at::max_pool2d(x, x.sizes().slice(2)).flatten(1); });
}

LayerPtr global_average_pool() {
  return apply([](const Tensor& x) { return x.mean({2, 3}); });
}

LayerPtr chain(std::vector<LayerPtr> layers) {
  const auto forward = [=](Tensor x) {
    for (const auto& layer : layers) x = layer->forward(x);
    return x;
  };
  return compose(forward, {layers.begin(), layers.end()});
}

LayerPtr residual(const LayerPtr& body, LayerPtr shortcut) {
  if (!shortcut) shortcut = chain({});
  return compose([=](const Tensor& x) { return body->forward(x) + shortcut->forward(x); },
                 {body, shortcut});
}

void set_layout(nn::Module& model, at::MemoryFormat layout) {
  for (const auto& parameter : model.parameters()) {
    if (parameter.dim() == 4) parameter.set_data(parameter.detach().contiguous(layout));
  }
}

}  // namespace trainbench
