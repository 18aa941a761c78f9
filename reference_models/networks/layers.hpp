// The pieces that the reference networks are put together from.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <torch/nn/module.h>

namespace trainbench {

// A module from one tensor to another. Unlike torch::nn::Sequential, chains of these can nest.
struct Layer : torch::nn::Module {
  virtual at::Tensor forward(const at::Tensor& input) = 0;
};
using LayerPtr = std::shared_ptr<Layer>;

// How a grouped convolution with no bias is computed.
using Convolve = at::Tensor (*)(const at::Tensor& input, const at::Tensor& weight,
                                std::int64_t stride, std::int64_t padding, std::int64_t groups);
at::Tensor convolve_grouped(const at::Tensor& input, const at::Tensor& weight, std::int64_t stride,
                            std::int64_t padding, std::int64_t groups);
// A split, one call for each group, and a concatenation.
at::Tensor convolve_per_group(const at::Tensor& input, const at::Tensor& weight,
                              std::int64_t stride, std::int64_t padding, std::int64_t groups);

struct Conv {
  std::int64_t in = 0;
  std::int64_t out = 0;
  std::int64_t kernel = 3;
  std::int64_t stride = 1;
  std::int64_t padding = (kernel - 1) / 2;
  std::int64_t groups = 1;
  Convolve convolve = convolve_grouped;
};

// A convolution with no bias, and then batch norm.
class ConvNorm : public Layer {
 public:
  explicit ConvNorm(const Conv& shape);
  at::Tensor forward(const at::Tensor& input) override;

  // The latest input had this shape, so a check can feed the layer alone.
  [[nodiscard]] at::IntArrayRef input_shape() const { return input_shape_; }

 private:
  Conv shape_;
  at::Tensor weight_;
  LayerPtr norm_;
  at::DimVector input_shape_;
};

LayerPtr conv(const Conv& shape);  // with a bias
LayerPtr conv_relu(const Conv& shape);
LayerPtr transposed_conv(const Conv& shape);
LayerPtr conv_norm(const Conv& shape);
LayerPtr conv_norm_relu(const Conv& shape);
LayerPtr linear(std::int64_t in, std::int64_t out, bool bias = true);

LayerPtr apply(std::function<at::Tensor(const at::Tensor&)> function);
LayerPtr relu();  // in place
LayerPtr max_pool(std::int64_t kernel = 2, std::int64_t stride = 2, std::int64_t padding = 0);
LayerPtr global_max_pool();
LayerPtr global_average_pool();

LayerPtr chain(std::vector<LayerPtr> layers);
// body(x) + shortcut(x), or body(x) + x.
LayerPtr residual(const LayerPtr& body, LayerPtr shortcut = nullptr);

// Lays every convolution's weight out in this format.
void set_layout(torch::nn::Module& model, at::MemoryFormat layout);

}  // namespace trainbench
