#include "reference_models/training/trainer.hpp"

#include <ATen/ATen.h>

#include "reference_models/training/phases.hpp"

namespace trainbench {
namespace {

// LibTorch's clip_grad_norm_ reads the norm back, which would stall a GPU on every step.
void clip(const std::vector<at::Tensor>& gradients, double max_norm) {
  const auto norm = at::stack(at::_foreach_norm(gradients)).norm();
  at::_foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp_max(1));
}

}  // namespace

Feed::Feed(Loader loader, at::Device device, Convert convert)
    : loader_(std::move(loader)),
      device_(device),
      transfer_(device),
      convert_(std::move(convert)) {}

Batch Feed::next() {
  const auto packed = in_phase("data", loader_);
  mark_batch(packed.images);
  return in_phase("transfer", [&] {
    const auto sent = transfer_(packed);
    return Batch{convert_(sent.images), sent.labels};
  });
}

Trainer::Trainer(Recipe recipe, Feed feed)
    : recipe_(std::move(recipe)),
      feed_(std::move(feed)),
      parameters_(recipe_.model->parameters()),
      rates_(at::tensor(recipe_.rates), feed_.device(), Rows::AtEnd::stay) {
  if (recipe_.precision == at::kHalf) scaler_.emplace(feed_.device());
}

at::Tensor Trainer::step() {
  const auto batch = feed_.next();
  const auto loss = in_phase("forward", [&] {
    const Autocast autocast(feed_.device(), recipe_.precision);
    return recipe_.loss(batch.images, batch.labels);
  });
  in_phase("backward", [&] {
    for (const auto& parameter : parameters_) parameter.mutable_grad().reset();
    (scaler_ ? scaler_->scaled(loss) : loss).backward();
  });
  in_phase("optimizer", [&] { update(); });
  return loss.detach();
}

void Trainer::update() {
  const at::NoGradGuard no_grad;
  auto update = update_of(parameters_, rates_.next());
  if (scaler_) update.overflowed = scaler_->unscale(update.gradients);
  if (recipe_.max_gradient_norm > 0) clip(update.gradients, recipe_.max_gradient_norm);
  std::visit([&](auto& optimizer) { optimizer.apply(update); }, recipe_.optimizer);
}

std::int64_t parameter_count(const torch::nn::Module& model) {
  std::int64_t count = 0;
  for (const auto& parameter : model.parameters()) count += parameter.numel();
  return count;
}

std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& parameters) {
  std::vector<at::Tensor> gradients;
  for (const auto& parameter : parameters) {
    if (parameter.grad().defined()) gradients.push_back(parameter.grad());
  }
  return gradients;
}

}  // namespace trainbench
