#include "reference_models/glow/glow.hpp"

#include <fmt/format.h>
#include <torch/types.h>

namespace trainbench {
namespace {

using at::Tensor;

// Returns a copy of what a scale emitted, after what it passed on, if it passed anything on.
Tensor rejoin(const Tensor& passed_on, const Tensor& emitted) {
  return passed_on.defined() ? at::cat({passed_on, emitted}, 1) : emitted.clone();
}

std::int64_t pixels(const Tensor& images) { return images.size(2) * images.size(3); }

MixingWeights stacked_weights(std::span<const std::shared_ptr<FlowStep>> steps) {
  const auto stacked = [&](Tensor FlowStep::* weight) {
    std::vector<Tensor> each;
    for (const auto& step : steps) each.push_back((*step).*weight);
    return at::stack(each);
  };
  return {stacked(&FlowStep::scale), stacked(&FlowStep::shift), stacked(&FlowStep::vectors)};
}

void accumulate_each(std::span<const std::shared_ptr<FlowStep>> steps, Tensor FlowStep::* weight,
                     const Tensor& stacked) {
  if (!stacked.defined()) return;
  const auto each = stacked.unbind();
  for (std::size_t k = 0; k < steps.size(); ++k) accumulate((*steps[k]).*weight, each[k]);
}

}  // namespace

Tensor squeeze(const Tensor& images) {
  const auto size = images.sizes();
  return images.reshape({size[0], size[1], size[2] / 2, 2, size[3] / 2, 2})
      .permute({0, 2, 4, 3, 5, 1})
      .reshape({size[0], size[2] / 2, size[3] / 2, 4 * size[1]})
      .permute({0, 3, 1, 2});
}

Tensor unsqueeze(const Tensor& squeezed) {
  const auto size = squeezed.sizes();
  return squeezed.reshape({size[0], 2, 2, size[1] / 4, size[2], size[3]})
      .permute({0, 4, 1, 5, 2, 3})
      .reshape({size[0], 2 * size[2], 2 * size[3], size[1] / 4})
      .permute({0, 3, 1, 2});
}

Glow::Glow(const GlowOptions& options) : options_(options) {
  for (const std::int64_t channels : {12, 24, 48}) {
    auto& steps = scales_.emplace_back();
    for (std::int64_t k = 0; k < options.depth; ++k) {
      steps.push_back(register_module(fmt::format("scale{}_step{}", scales_.size() - 1, k),
                                      std::make_shared<FlowStep>(channels, options.width)));
    }
  }
}

Tensor Glow::identity_like(const Tensor& images) const {
  return at::eye(options_.width, images.options()).view({options_.width, -1, 1, 1});
}

// Each step's ActNorm depends on those before it, so here the steps are mixed one at a time.
void Glow::initialise(Tensor images) {
  const at::NoGradGuard no_grad;
  const auto identity = identity_like(images);
  for (const auto& steps : scales_) {
    images = trainbench::squeeze(images);
    for (const auto& step : steps) {
      step->normalise(images);
      images = batched_mixer(stacked_weights({&step, 1}))->forward(0, images);
      images = coupled(images, step->run_subnet(images, identity));
    }
    images = images.chunk(2, 1)[0];
  }
}

Glow::Encoded Glow::encode(Tensor images, std::vector<Subnet>* kept) {
  const auto identity = identity_like(images);
  const auto count = images.size(0);
  Encoded encoded{.loss = torch::zeros({}, images.options())};
  for (const auto& steps : scales_) {
    images = trainbench::squeeze(images);
    const auto weights = stacked_weights(steps);
    const auto mixing = options_.mixer(weights);
    std::vector<Tensor> gates;
    for (std::size_t k = 0; k < steps.size(); ++k) {
      images = mixing->forward(k, images);
      const auto subnet = steps[k]->run_subnet(images, identity);
      images = coupled(images, subnet);
      gates.push_back(subnet.gate);
      if (kept != nullptr) kept->push_back(subnet);
    }
    const auto halves = images.chunk(2, 1);
    const auto& emitted =
        encoded.latents.emplace_back(&steps == &scales_.back() ? images : halves[1]);
    encoded.loss = encoded.loss +
                   (emitted.square().sum() / 2 - at::cat(gates).log().sum()) / count -
                   weights.scale.abs().log().sum() * pixels(images);
    images = halves[0];
  }
  return encoded;
}

Glow::Encoded Glow::forward(const Tensor& images) {
  if (!std::exchange(initialised_, true)) initialise(images);
  if (options_.backward == GlowBackward::autograd || !at::GradMode::is_enabled())
    return encode(images, nullptr);
  Encoded encoded;
  std::vector<Subnet> kept;
  {
    const at::NoGradGuard no_grad;
    encoded = encode(images, options_.backward == GlowBackward::keeps_subnets ? &kept : nullptr);
  }
  // The loss is a leaf, and the hook that hears of its gradient does the whole backward pass. The
  // activations leave with that pass, and any later one has to compute them again.
  encoded.loss.requires_grad_().register_hook(
      [this, latents = encoded.latents,
       kept = std::make_shared<std::vector<Subnet>>(std::move(kept))](const Tensor& gradient) {
        backward(latents, std::exchange(*kept, {}), gradient);
      });
  return encoded;
}

void Glow::backward(const std::vector<Tensor>& latents, std::span<const Subnet> kept,
                    const Tensor& loss_gradient) {
  const at::NoGradGuard no_grad;
  const auto identity = identity_like(latents.front());
  const auto for_an_image = loss_gradient / latents.front().size(0);
  const auto at_log_gates = -for_an_image;
  Flow flow;
  for (auto scale = scales_.size(); scale-- > 0;) {
    const auto& steps = scales_[scale];
    const auto& emitted = latents[scale];
    flow = {rejoin(flow.value, emitted), rejoin(flow.gradient, emitted * for_an_image)};
    const auto weights = stacked_weights(steps);
    const auto mixing = options_.mixer(weights);
    for (auto k = steps.size(); k-- > 0;) {
      steps[k]->uncouple(flow,
                         kept.empty() ? steps[k]->run_subnet(flow.value, identity)
                                      : kept[scale * steps.size() + k],
                         at_log_gates);
      flow = mixing->backward(k, flow);
    }
    const auto gradients = mixing->gradients();
    accumulate_each(steps, &FlowStep::scale,
                    gradients.scale.addcdiv(loss_gradient, weights.scale, -pixels(emitted)));
    accumulate_each(steps, &FlowStep::shift, gradients.shift);
    accumulate_each(steps, &FlowStep::vectors, gradients.vectors);
    if (scale > 0) flow = {trainbench::unsqueeze(flow.value), trainbench::unsqueeze(flow.gradient)};
  }
}

Tensor Glow::inverse(const std::vector<Tensor>& latents) {
  const auto identity = identity_like(latents.front());
  Tensor images;
  for (auto scale = scales_.size(); scale-- > 0;) {
    const auto& steps = scales_[scale];
    const auto mixing = options_.mixer(stacked_weights(steps));
    images = rejoin(images, latents[scale]);
    for (auto k = steps.size(); k-- > 0;)
      images = mixing->inverse(k, uncoupled(images, steps[k]->run_subnet(images, identity)));
    images = trainbench::unsqueeze(images);
  }
  return images;
}

}  // namespace trainbench
