#include "runners/analysis/traces/operator_cost.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include <nlohmann/json.hpp>

#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

using InputsJson = nlohmann::json;

struct ElementType {
  std::string_view recorded;
  const char* name;
  double bytes;
};

constexpr auto element_types = std::to_array<ElementType>({{"float", "float32", 4},
                                                           {"c10::BFloat16", "bfloat16", 2},
                                                           {"c10::Half", "float16", 2},
                                                           {"c10::Float8", "float8", 1},
                                                           {"double", "float64", 8},
                                                           {"long", "int64", 8},
                                                           {"int", "int32", 4},
                                                           {"bool", "bool", 1},
                                                           {"unsigned char", "uint8", 1},
                                                           {"signed char", "int8", 1}});

double product_of(std::span<const std::int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                         [](double all, auto size) { return all * static_cast<double>(size); });
}

struct Tensor {
  Shape shape;
  Shape strides;
  ElementType type;

  // A broadcast dimension takes no memory.
  [[nodiscard]] double bytes() const {
    auto stored = shape;
    for (std::size_t i = 0; i < strides.size(); ++i) stored[i] = strides[i] == 0 ? 1 : stored[i];
    return product_of(stored) * type.bytes;
  }
  // The last dimension is 1.
  [[nodiscard]] double from_end(std::size_t place) const {
    return static_cast<double>(shape[shape.size() - place]);
  }
};

struct Inputs {
  std::vector<Tensor> tensors;
  std::vector<std::string> values;  // Each argument has one, which is empty for a tensor.

  [[nodiscard]] std::string value(std::size_t place) const {
    return place < values.size() ? values[place] : "";
  }
};

Shape sizes_in(const InputsJson& list) {
  constexpr double largest = 1e12;
  Shape sizes;
  for (const auto& size : list) {
    if (!size.is_number() || size < 0 || size > largest) return {};
    sizes.push_back(size.get<std::int64_t>());
  }
  return sizes;
}

Inputs parse_inputs(const std::string& text) {
  const auto json = InputsJson::parse('{' + text + '}', nullptr, false);
  const auto item = [&](const char* key, std::size_t place) {
    const bool there = json.contains(key) && json[key].is_array() && place < json[key].size();
    return there ? json[key][place] : InputsJson();
  };
  const auto words = [](const InputsJson& one) {
    return one.is_string() ? one.get<std::string>() : "";
  };
  Inputs inputs;
  for (std::size_t i = 0; !item("dims", i).is_null(); ++i) {
    inputs.values.push_back(words(item("values", i)));
    const auto* type = std::ranges::find_if(element_types, [&](const ElementType& known) {
      return words(item("types", i)).starts_with(known.recorded);
    });
    Tensor tensor{.shape = sizes_in(item("dims", i)), .strides = sizes_in(item("strides", i))};
    if (tensor.shape.empty() || product_of(tensor.shape) == 0 || type == element_types.end())
      continue;
    tensor.type = *type;
    if (tensor.strides.size() != tensor.shape.size()) tensor.strides.clear();
    inputs.tensors.push_back(std::move(tensor));
  }
  return inputs;
}

// Tensor cores load rows in pieces of 16 bytes. Returns a row's length that is no multiple of that.
std::int64_t odd_width_among(std::initializer_list<std::int64_t> widths, const ElementType& type) {
  const auto piece = static_cast<std::int64_t>(16 / type.bytes);
  std::int64_t odd = 0;
  for (const auto width : widths)
    odd = width > 1 && width % piece != 0 ? std::max(odd, width) : odd;
  return odd;
}

std::int64_t row_length(const Tensor& matrix) {
  if (matrix.strides.empty()) return matrix.shape.back();
  return std::ranges::max(std::span(matrix.strides).last(2));
}

void describe_matmul(DeviceOperator& row, const Inputs& inputs) {
  const std::size_t first = row.name.find("add") == std::string::npos ? 0 : 1;  // A bias is first.
  if (inputs.tensors.size() < first + 2) return;
  const auto& left = inputs.tensors[first];
  const auto& right = inputs.tensors[first + 1];
  if (left.shape.size() < 2 || right.shape.size() < 2) return;
  row.shapes = {left.shape, right.shape};
  row.type = left.type.name;
  row.flops = 2 * product_of(left.shape) * right.from_end(1);
  row.bytes = left.bytes() + right.bytes() +
              product_of(left.shape) / left.from_end(1) * right.from_end(1) * left.type.bytes;
  row.odd_width =
      odd_width_among({row_length(left), row_length(right), right.shape.back()}, left.type);
}

// The arguments are those of aten::convolution and aten::convolution_backward.
void describe_convolution(DeviceOperator& row, const Inputs& inputs) {
  const bool backward = row.name == "aten::convolution_backward";
  const std::size_t first = backward ? 1 : 0;  // The output's gradient is first.
  if ((!backward && row.name != "aten::convolution") || inputs.tensors.size() < first + 2) return;
  const auto& input = inputs.tensors[first];
  const auto& weight = inputs.tensors[first + 1];
  if (input.shape.size() < 3 || weight.shape.size() != input.shape.size()) return;
  const auto list = [&](std::size_t place) {
    return sizes_in(InputsJson::parse(inputs.value(first + place), nullptr, false));
  };
  const auto positions_of = [](const Tensor& tensor) {
    return product_of(tensor.shape) / static_cast<double>(tensor.shape[1]);
  };
  double positions = positions_of(input);
  if (inputs.value(first + 6) != "True") {  // A transposed one works once for each input position.
    const auto strides = list(3);
    const auto padding = list(4);
    const auto dilation = list(5);
    positions = backward ? positions_of(inputs.tensors[0]) : static_cast<double>(input.shape[0]);
    for (std::size_t axis = 0; !backward && axis + 2 < input.shape.size(); ++axis) {
      if (strides.empty() || padding.empty() || dilation.empty()) return;
      const auto at = [&](const Shape& sizes) {
        return static_cast<double>(sizes[std::min(axis, sizes.size() - 1)]);
      };
      const double room = static_cast<double>(input.shape[axis + 2]) + 2 * at(padding) -
                          at(dilation) * static_cast<double>(weight.shape[axis + 2] - 1) - 1;
      positions *= std::floor(std::max(0.0, room) / std::max(1.0, at(strides))) + 1;
    }
  }
  const double passes = backward && inputs.value(10).starts_with("[True, True") ? 2 : 1;
  row.shapes = {input.shape, weight.shape};
  row.flops = passes * 2 * positions * product_of(weight.shape);
  const double output = positions * static_cast<double>(weight.shape[0]) * input.type.bytes;
  row.bytes = passes * (input.bytes() + weight.bytes()) + output;
  // An image's three colours and a depthwise filter are no choice of the model's author.
  if (weight.shape[1] > 8)
    row.odd_width = odd_width_among({weight.shape[0], weight.shape[1]}, input.type);
}

// The tensors of aten::_scaled_dot_product_* are batch, heads, length and width. `is_causal` is the
// first flag after the dropout probability.
void describe_attention(DeviceOperator& row, const Inputs& inputs) {
  const bool backward = row.name.ends_with("_backward");
  const std::size_t first = backward ? 1 : 0;
  if (!row.name.starts_with("aten::_scaled_dot") || inputs.tensors.size() < first + 3) return;
  const auto& query = inputs.tensors[first];
  const auto& key = inputs.tensors[first + 1];
  if (key.shape.size() != 4) return;
  const auto dropout = std::ranges::find_if(
      inputs.values, [](const std::string& value) { return value.starts_with("0."); });
  const auto flag = std::find_if(dropout, inputs.values.end(), [](const auto& value) {
    return value == "True" || value == "False";
  });
  const bool causal = flag == inputs.values.end() || *flag == "True";
  // The forward pass has two products. The backward pass has four, and repeats one.
  row.flops = (backward ? 10 : 4) * product_of(query.shape) * key.from_end(2) * (causal ? 0.5 : 1);
  row.bytes = (backward ? 4 : 2) * (query.bytes() + key.bytes());
  row.shapes = {query.shape, key.shape};
}

double bytes_moved(const DeviceOperator& row, const Inputs& inputs) {
  double read = 0;
  double largest = 0;
  for (const auto& tensor : inputs.tensors) {
    read += tensor.bytes();
    largest = std::max(largest, tensor.bytes());
  }
  // A batch norm has to go over the whole batch for its statistics before it can use them.
  if (mentions(row.name, {"batch_norm"})) return 2 * read + largest;
  const bool writes_no_more =
      row.kind == OperatorClass::compiled ||
      mentions(row.name,
               {"::copy_", "::fill_", "::zero_", "::sum", "::mean", "::norm", "_vector_norm",
                "::max", "::min", "::amax", "::all", "::any", "::var", "::std", "_pool"});
  return read + (writes_no_more ? 0 : largest);
}

}  // namespace

std::optional<OperatorClass> class_of_operator(std::string_view name) {
  using enum OperatorClass;
  if (name.starts_with("triton_")) return compiled;
  if (!name.starts_with("aten::")) return std::nullopt;
  name.remove_prefix(6);
  constexpr std::array products{
      "mm", "addmm", "bmm", "baddbmm", "_scaled_mm", "_int_mm", "_addmm_activation"};
  if (std::ranges::count(products, name) > 0) return matmul;
  if (mentions(name, {"convolution", "conv_depthwise"})) return convolution;
  if (mentions(name, {"attention"})) return attention;
  if (name.starts_with("_foreach_") || name.starts_with("_amp_foreach") ||
      mentions(name, {"_fused_adam", "_fused_sgd", "_fused_adagrad"}))
    return multi_tensor;
  if (mentions(name, {"batch_norm", "layer_norm", "group_norm", "rms_norm"})) return normalisation;
  if (mentions(name, {"softmax", "dropout", "nll_loss"})) return elementwise;
  if (name.ends_with('_')) name.remove_suffix(1);
  if (name.ends_with("_backward")) name.remove_suffix(9);
  constexpr std::array pointwise{"abs",  "add",         "addcdiv", "addcmul", "cat",     "clamp",
                                 "copy", "clamp_min",   "div",     "exp",     "fill",    "gelu",
                                 "mean", "masked_fill", "mul",     "neg",     "pow",     "relu",
                                 "sub",  "threshold",   "rsqrt",   "silu",    "sigmoid", "sqrt",
                                 "sum",  "tanh",        "where"};
  if (std::ranges::count(pointwise, name) > 0) return elementwise;
  return std::nullopt;
}

void describe_call(DeviceOperator& row, const std::string& text) {
  const auto inputs = parse_inputs(text);
  if (inputs.tensors.empty()) return;
  const auto& first = inputs.tensors.front();
  row.type = first.type.name;
  for (const auto& tensor : inputs.tensors) {
    if (row.shapes.size() < 3) row.shapes.push_back(tensor.shape);
  }
  if (first.strides.size() >= 4 && first.shape[1] > 1)
    row.layout = first.strides[1] == 1 ? Layout::channels_last : Layout::channels_first;
  if (row.kind == OperatorClass::matmul) {
    describe_matmul(row, inputs);
  } else if (row.kind == OperatorClass::convolution) {
    describe_convolution(row, inputs);
  } else if (row.kind == OperatorClass::attention) {
    describe_attention(row, inputs);
  } else if (row.kind != OperatorClass::other ||
             (row.name.starts_with("aten::") &&
              !mentions(row.name,
                        {"rnn", "lstm", "gru", "linalg", "fft", "dist", "mm", "solve"}))) {
    row.bytes = bytes_moved(row, inputs);  // Any other may do arithmetic that is unknown here.
  }
}

std::optional<double> floor_of(const DeviceOperator& row, const Peaks& peaks) {
  if (row.bytes <= 0 || (row.flops > 0 && row.type == "float64")) return std::nullopt;
  const double rate = row.type == "float32" ? std::max(peaks.tf32, peaks.float32)
                      : row.type == "float8" || row.type == "int8" ? 2 * peaks.half
                                                                   : peaks.half;
  // A small tensor may stay in the cache, and so beat the memory's rate.
  return std::min(row.seconds, std::max(row.flops / rate, row.bytes / peaks.bytes_per_second));
}

}  // namespace trainbench::inline analysis
