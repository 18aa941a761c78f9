// SGD and Adam that update all their weights with one fused operator. LibTorch's own run up to ten
// operators for each tensor, and each of those is a pass over memory and, on a GPU, a launch.
// Nothing that changes between steps comes from the host, so a CUDA graph can hold an update.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include <ATen/core/Tensor.h>

namespace trainbench {

// Every update of one optimizer must have the same weights. Its tensors are on their device.
struct Update {
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> gradients;  // Each has its weight's strides.
  at::Tensor rate;
  std::optional<at::Tensor> overflowed;  // If it is 1, the update changes nothing.
};

// Takes those of the parameters that have a gradient.
Update update_of(const std::vector<at::Tensor>& parameters, at::Tensor rate);

// The first update makes each optimizer's state.
struct Sgd {
  double momentum = 0;
  double weight_decay = 0;
  std::vector<at::Tensor> velocities;

  void apply(const Update& update);
};

struct Adam {
  std::vector<at::Tensor> means;
  std::vector<at::Tensor> squares;
  at::Tensor steps;

  void apply(const Update& update);
};

using Optimizer = std::variant<Sgd, Adam>;

}  // namespace trainbench
