#include "runners/suite/worker/flops.hpp"

#include <ATen/core/Tensor.h>
#include <ATen/native/ConvUtils.h>

#include "runners/suite/direct_call.hpp"

namespace trainbench {
namespace {

using Inputs = c10::ArrayRef<const c10::IValue>;

double elements(const c10::IValue& tensor) {
  return static_cast<double>(tensor.toTensor().numel());
}
double size(const c10::IValue& tensor, int dimension) {
  return static_cast<double>(tensor.toTensor().size(dimension));
}

// Every weight meets every position of the side that is not enlarged. A grouped weight is smaller,
// so groups need no term of their own.
double convolution(const c10::IValue& positions, const c10::IValue& weight) {
  return 2 * elements(weight) * elements(positions) / std::max(1.0, size(positions, 1));
}

// The inputs are input, weight, bias, stride, padding, dilation and more.
double convolution_forward(Inputs in) {
  const auto& input = in[0].toTensor();
  const auto each_dimension = [&](const c10::IValue& given) {
    auto values = given.toIntVector();
    values.resize(input.dim() - 2, values.front());
    return values;
  };
  const auto output =
      at::native::conv_output_size(input.sizes(), in[1].toTensor().sizes(), each_dimension(in[4]),
                                   each_dimension(in[3]), each_dimension(in[5]));
  return 2 * elements(in[1]) * static_cast<double>(c10::multiply_integers(output)) / size(in[1], 0);
}

// The inputs are gradient, input, weight, bias sizes, stride, padding, dilation, transposed and
// more. The last says which gradients are wanted.
double convolution_backward(Inputs in) {
  const auto wanted = in.back().toBoolList();
  const int passes = (wanted[0] ? 1 : 0) + (wanted[1] ? 1 : 0);
  return passes * convolution(in[in[7].toBool() ? 1 : 0], in[2]);
}

// The inputs are query, key and value. One matmul makes the scores, and one applies them.
double attention(Inputs in) {
  return 2 * elements(in[0]) / size(in[0], -1) * size(in[1], -2) *
         (size(in[0], -1) + size(in[2], -1));
}

// Every weight matrix meets every position. oneDNN takes a layer's two, and cuDNN a list of all.
double recurrent(Inputs in) {
  const auto weights =
      in[1].isTensor() ? std::vector{in[1].toTensor(), in[2].toTensor()} : in[1].toTensorVector();
  double values = 0;
  for (const auto& weight : weights)
    values += weight.dim() == 2 ? static_cast<double>(weight.numel()) : 0;
  return 2 * values * elements(in[0]) / size(in[0], -1);
}

}  // namespace

bool is_recurrent_layer(std::string_view name) {
  if (name.ends_with("_backward")) name.remove_suffix(9);
  return name == "aten::mkldnn_rnn_layer" || name == "aten::_cudnn_rnn";
}

std::optional<double> flops_of(std::string_view name, Inputs inputs) {
  if (name.starts_with(direct_call_prefix)) return inputs[0].toDouble();
  if (!name.starts_with("aten::")) return std::nullopt;
  if (is_recurrent_layer(name)) return (name.ends_with("_backward") ? 2 : 1) * recurrent(inputs);
  name.remove_prefix(6);
  if (name == "convolution" || name == "_convolution") {
    const bool transposed = inputs[6].toBool();
    return transposed ? convolution(inputs[0], inputs[1]) : convolution_forward(inputs);
  }
  if (name == "cudnn_convolution_relu") return convolution_forward(inputs);
  if (name == "convolution_backward") return convolution_backward(inputs);
  if (name.starts_with("_scaled_dot_product_") && name.find("_math") == std::string_view::npos) {
    return name.ends_with("_backward") ? 2 * attention(inputs.slice(1)) : attention(inputs);
  }
  if (name.ends_with('_')) name.remove_suffix(1);
  if (name == "addmm" || name == "baddbmm" || name == "addbmm" || name == "_addmm_activation") {
    return 2 * elements(inputs[1]) * size(inputs[2], -1);
  }
  if (name == "mm" || name == "bmm") return 2 * elements(inputs[0]) * size(inputs[1], -1);
  if (name == "addmv") return 2 * elements(inputs[1]);
  if (name == "mv" || name == "dot" || name == "vdot") return 2 * elements(inputs[0]);
  return std::nullopt;
}

}  // namespace trainbench
