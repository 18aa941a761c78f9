// Mixed precision: autocast for the forward pass, and loss scaling for float16.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

namespace trainbench {

// Float16 on an accelerator, and bfloat16 on a CPU, where float16 is rarely fast.
at::ScalarType mixed_precision_for(at::Device device);

// While this lives, eligible operators on the device compute in `precision`. Float32 turns it off.
class Autocast {
 public:
  Autocast(at::Device device, at::ScalarType precision);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  at::DeviceType device_;
  bool was_enabled_;
  at::ScalarType was_;
};

// Float16 gradients underflow, so the loss is scaled up for the backward pass. The scale halves
// when a gradient overflows, and doubles after 2,000 steps without that.
class LossScaler {
 public:
  explicit LossScaler(at::Device device);

  [[nodiscard]] at::Tensor scaled(const at::Tensor& loss) const { return loss * scale_; }

  // Divides the scale out of the gradients. Returns 1 if any overflowed, and otherwise 0. That
  // stays on the device, for the optimizer to skip its update by.
  at::Tensor unscale(const std::vector<at::Tensor>& gradients);

 private:
  at::Tensor scale_;
  at::Tensor good_steps_;
};

}  // namespace trainbench
