#include "suites/glow_checks.hpp"

#include <ATen/ATen.h>

namespace trainbench {
namespace {

// Rounding errors grow with every inversion, and over 96 of them float32 drifts too far to tell a
// small mistake from noise. Float64 runs the same code with nine more digits.
constexpr double tolerance = 1e-6;

std::shared_ptr<Glow> in_float64(const GlowOptions& options, at::Device device) {
  at::manual_seed(0);
  auto glow = std::make_shared<Glow>(options);
  glow->to(device, at::kDouble);
  return glow;
}

Tensors gradients(const GlowOptions& options, const at::Tensor& images, bool with_vectors) {
  const auto glow = in_float64(options, images.device());
  glow->forward(images.to(at::kDouble)).loss.backward();
  return gradients_by_step(*glow, with_vectors);
}

}  // namespace

// ActNorm starts where some of its own gradients are exactly zero, and an error relative to zero
// means nothing. So only the vectors have a tensor to themselves.
Tensors gradients_by_step(const Glow& glow, bool with_vectors) {
  Tensors by_step;
  for (const auto& step : glow.children()) {
    Tensors parts;
    for (const auto& parameter : step->named_parameters()) {
      if (parameter.key() == "vectors" && !with_vectors) continue;
      const auto& gradient = parameter->grad();
      (parameter.key() == "vectors" ? by_step : parts)
          .push_back(gradient.defined() ? gradient.flatten() : gradient);
    }
    by_step.push_back(at::cat(parts));
  }
  return by_step;
}

CheckOutcome gradients_match_autograd(const GlowOptions& options, const at::Tensor& images,
                                      bool vectors_learn) {
  // Autograd itself is held to the closed form, so that no check compares a thing with itself.
  auto reference = options;
  reference.mixer = batched_mixer;
  reference.backward = options.backward == GlowBackward::autograd ? GlowBackward::recomputes
                                                                  : GlowBackward::autograd;
  return close_to(gradients(options, images, vectors_learn),
                  gradients(reference, images, vectors_learn), tolerance);
}

CheckOutcome inverse_returns_input(const GlowOptions& options, const at::Tensor& images) {
  const at::NoGradGuard no_grad;
  const auto glow = in_float64(options, images.device());
  const auto input = images.to(at::kDouble);
  return close_to({glow->inverse(glow->forward(input).latents)}, {input}, tolerance);
}

}  // namespace trainbench
