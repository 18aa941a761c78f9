#pragma once

#include <optional>
#include <string_view>

#include <ATen/core/ivalue.h>

namespace trainbench {

bool is_recurrent_layer(std::string_view name);

// Two for each multiply-accumulate of a convolution, matrix product, attention or RNN. Nothing for
// any other operator, including those that only pass the work on, such as aten::linear.
std::optional<double> flops_of(std::string_view name, c10::ArrayRef<const c10::IValue> inputs);

}  // namespace trainbench
