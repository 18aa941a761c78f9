#include "reference_models/training/recipes.hpp"

#include <cmath>
#include <numbers>

#include "reference_models/training/phases.hpp"

namespace trainbench {
namespace {

using at::Tensor;

// 0 at the first step, 1 at `peak` of the way, and 0 again from the last step on.
double triangle(std::int64_t step, std::int64_t steps, double peak) {
  const double progress = std::min(1.0, static_cast<double>(step) / static_cast<double>(steps));
  return std::min(progress / peak, (1 - progress) / (1 - peak));
}

std::vector<float> schedule(std::int64_t steps, const std::function<double(std::int64_t)>& rate) {
  std::vector<float> rates(steps + 1);
  for (std::int64_t step = 0; step <= steps; ++step) rates[step] = static_cast<float>(rate(step));
  return rates;
}

auto cross_entropy_of(const LayerPtr& network, double smoothing = 0) {
  return [=](const Tensor& inputs, const Tensor& labels) {
    return at::cross_entropy_loss(network->forward(inputs), labels, {}, at::Reduction::Mean, -100,
                                  smoothing);
  };
}

}  // namespace

Recipe glow_recipe(const std::shared_ptr<Glow>& glow, at::Device device) {
  // Adam's first updates move every weight by the whole rate, and their effects multiply through
  // the flow steps. So the reported 1e-3 is shared between those of a scale, and reached slowly.
  constexpr int warm_up_steps = 20;
  const double peak = 1e-3 / static_cast<double>(glow->depth());
  glow->to(device);
  return {.model = glow,
          .loss = [=](const Tensor& images, const Tensor&) { return glow->forward(images).loss; },
          .optimizer = Adam{},
          .rates = schedule(warm_up_steps - 1, [=](std::int64_t step) {
            return peak * static_cast<double>(step + 1) / warm_up_steps;
          })};
}

Recipe vqvae_recipe(const std::shared_ptr<VqVae>& vqvae, at::Device device) {
  vqvae->to(device);
  return {
      .model = vqvae,
      .loss = [=](const Tensor& images, const Tensor&) { return vqvae->forward(images).loss(); },
      .optimizer = Adam{},
      .rates = {1e-4},
      .max_gradient_norm = 1};
}

Recipe one_cycle_recipe(const LayerPtr& network, at::Device device, std::int64_t steps) {
  network->to(device);
  return {.model = network,
          .loss = cross_entropy_of(network),
          .optimizer = Sgd{},
          .rates = schedule(steps, [=](std::int64_t step) {
            return std::lerp(1e-5, 1e-3,
                             (1 - std::cos(std::numbers::pi * triangle(step, steps, 0.25))) / 2);
          })};
}

double fast_peak_rate(std::int64_t batch) {
  return 0.5 * std::sqrt(static_cast<double>(batch) / 512);
}

Recipe fast_cifar_recipe(const LayerPtr& network, at::Device device,
                         const FastRecipeOptions& options) {
  network->to(device);
  set_layout(*network, options.layout);
  const auto rate = [&](std::int64_t step) {
    return options.peak_rate * triangle(step, options.steps, 5.0 / 24);
  };
  return {.model = network,
          .loss = cross_entropy_of(network, 0.1),
          .optimizer = Sgd{.momentum = 0.9, .weight_decay = 5e-4},
          .rates = schedule(options.steps, rate),
          .precision = options.precision};
}

double mirrored_accuracy(Layer& network, const ImageSet& test, at::Device device,
                         const FastRecipeOptions& options) {
  constexpr std::int64_t batch_size = 250;
  return in_phase("evaluation", [&] {
    const Evaluating evaluating(network);
    const Autocast autocast(device, options.precision);
    const auto all = batches_of(test, {.size = test.size()})(0).to(device);
    auto right = at::zeros({}, all.labels.options());
    for (std::int64_t start = 0; start < test.size(); start += batch_size) {
      const auto inputs =
          normalised(all.images.slice(0, start, start + batch_size), options.layout);
      const auto logits = network.forward(inputs) + network.forward(inputs.flip(3));
      right += logits.argmax(1).eq(all.labels.slice(0, start, start + batch_size)).sum();
    }
    return right.item<double>() / static_cast<double>(test.size());
  });
}

}  // namespace trainbench
