#include "reference_models/training/optimizers.hpp"

#include <ATen/ATen.h>

namespace trainbench {
namespace {

std::vector<at::Tensor> zeros_like_each(std::vector<at::Tensor> tensors) {
  for (auto& tensor : tensors) tensor = at::zeros_like(tensor);
  return tensors;
}

}  // namespace

Update update_of(const std::vector<at::Tensor>& parameters, at::Tensor rate) {
  Update update{.rate = std::move(rate)};
  for (const auto& weight : parameters) {
    const auto& gradient = weight.grad();
    if (!gradient.defined()) continue;
    update.weights.push_back(weight);
    // A fused kernel walks through the memory of both in step.
    update.gradients.push_back(
        gradient.strides() == weight.strides() ? gradient : at::empty_like(weight).copy_(gradient));
  }
  return update;
}

// Without dampening, a velocity that starts at zero needs no first step of another kind.
void Sgd::apply(const Update& update) {
  if (momentum > 0 && velocities.empty()) velocities = zeros_like_each(update.weights);
  at::_fused_sgd_(update.weights, update.gradients, velocities, weight_decay, momentum, update.rate,
                  /*dampening=*/0, /*nesterov=*/false, /*maximize=*/false, /*is_first_step=*/false,
                  /*grad_scale=*/{}, update.overflowed);
}

void Adam::apply(const Update& update) {
  if (means.empty()) {
    means = zeros_like_each(update.weights);
    squares = zeros_like_each(update.weights);
    steps = at::zeros({}, update.rate.options());
  }
  steps.add_(1);
  if (update.overflowed) steps.sub_(*update.overflowed);
  at::_fused_adam_(update.weights, update.gradients, means, squares, {},
                   std::vector(means.size(), steps), update.rate, /*beta1=*/0.9, /*beta2=*/0.999,
                   /*weight_decay=*/0, /*eps=*/1e-8, /*amsgrad=*/false, /*maximize=*/false,
                   /*grad_scale=*/{}, update.overflowed);
}

}  // namespace trainbench
