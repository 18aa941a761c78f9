// How each reported model was trained. Each function moves the model to the device.
#pragma once

#include "reference_models/glow/glow.hpp"
#include "reference_models/networks/layers.hpp"
#include "reference_models/networks/vqvae.hpp"
#include "reference_models/training/trainer.hpp"

namespace trainbench {

// Adam, rising over 20 steps to the reported 1e-3 divided by the flow steps of a scale.
Recipe glow_recipe(const std::shared_ptr<Glow>& glow, at::Device device);

// Adam at 1e-4, with the gradient's norm clipped to 1.
Recipe vqvae_recipe(const std::shared_ptr<VqVae>& vqvae, at::Device device);

// Plain SGD, in one cycle from 1e-5 to 1e-3 and back over `steps`: by default the reported five
// epochs of CIFAR-10 at batch 16.
Recipe one_cycle_recipe(const LayerPtr& network, at::Device device, std::int64_t steps = 15'625);

struct FastRecipeOptions {
  std::int64_t steps = std::int64_t{24} * 97;  // 24 epochs at batch 512
  double peak_rate = 0.5;                      // reached after 5/24 of the steps
  at::ScalarType precision = at::kFloat;
  at::MemoryFormat layout = at::MemoryFormat::Contiguous;  // of the weights
};

// Scales the published rate of batch 512 by the square root of the batch.
double fast_peak_rate(std::int64_t batch);

// SGD with momentum and weight decay, a triangular rate and label smoothing.
Recipe fast_cifar_recipe(const LayerPtr& network, at::Device device,
                         const FastRecipeOptions& options);

// The share of `test` that the network gets right, adding each mirrored image's logits.
double mirrored_accuracy(Layer& network, const ImageSet& test, at::Device device,
                         const FastRecipeOptions& options);

// While this lives, the model is in evaluation mode and no gradient is recorded.
class Evaluating {
 public:
  explicit Evaluating(torch::nn::Module& model) : model_(model) { model_.eval(); }
  Evaluating(const Evaluating&) = delete;
  Evaluating& operator=(const Evaluating&) = delete;
  ~Evaluating() { model_.train(); }

 private:
  torch::nn::Module& model_;
  at::NoGradGuard no_grad_;
};

}  // namespace trainbench
