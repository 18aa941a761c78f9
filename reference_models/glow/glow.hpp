// Glow on 3x32x32: three scales, each a 2x2 squeeze and `depth` flow steps. The first two scales
// pass on their first half of channels and emit the rest.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "reference_models/glow/flow_step.hpp"

namespace trainbench {

// How the backward pass comes by the activations.
enum class GlowBackward {
  recomputes,     // It inverts each step and runs its subnet again, so nothing is stored.
  keeps_subnets,  // It inverts each step, and has the subnets' activations from the forward pass.
  autograd,       // Autograd stores them all, and works out the gradients too.
};

struct GlowOptions {
  std::int64_t depth = 32;
  std::int64_t width = 256;
  Mixer mixer = batched_mixer;
  GlowBackward backward = GlowBackward::recomputes;
};

class Glow : public torch::nn::Module {
 public:
  struct Encoded {
    std::vector<at::Tensor> latents;  // Each scale has one.
    at::Tensor loss;  // It is half their squared norm less the log-determinant, for one image.
  };

  explicit Glow(const GlowOptions& options);

  // The first call sets ActNorm from its batch. loss.backward() gives the parameters their
  // gradients, and the model must outlive the loss.
  Encoded forward(const at::Tensor& images);

  at::Tensor inverse(const std::vector<at::Tensor>& latents);

  [[nodiscard]] std::int64_t depth() const { return options_.depth; }

 private:
  using Steps = std::vector<std::shared_ptr<FlowStep>>;

  [[nodiscard]] at::Tensor identity_like(const at::Tensor& images) const;
  void initialise(at::Tensor images);
  Encoded encode(at::Tensor images, std::vector<Subnet>* kept);
  void backward(const std::vector<at::Tensor>& latents, std::span<const Subnet> kept,
                const at::Tensor& loss_gradient);

  GlowOptions options_;
  bool initialised_ = false;
  std::vector<Steps> scales_;
};

// Channel ch at offset (dy, dx) goes to channel (2 * dy + dx) * C + ch. Not pixel_unshuffle's
// order. Both return channels-last images.
at::Tensor squeeze(const at::Tensor& images);
at::Tensor unsqueeze(const at::Tensor& squeezed);

}  // namespace trainbench
