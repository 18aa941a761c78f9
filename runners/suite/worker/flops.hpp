#pragma once

#include <optional>
#include <string_view>

#include <ATen/core/ivalue.h>

namespace trainbench {

bool is_recurrent_layer(std::string_view name);

// Counts two FLOPs for each multiply-accumulate of a convolution, matmul, attention or RNN. Returns
// nothing for any other operator, even one that only passes the work on, such as aten::linear.
std::optional<double> flops_of(std::string_view name, c10::ArrayRef<const c10::IValue> inputs);

}  // namespace trainbench
