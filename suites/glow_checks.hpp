// Checks of one way to compute Glow, on a few images.
#pragma once

#include "reference_models/glow/glow.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench {

// In float64, to 1e-6. The vectors' gradients are left out only if they are meant not to learn.
CheckOutcome gradients_match_autograd(const GlowOptions& options, const at::Tensor& images,
                                      bool vectors_learn);

// The gradients that the model now holds, as a few tensors for each flow step.
Tensors gradients_by_step(const Glow& glow, bool with_vectors);

CheckOutcome inverse_returns_input(const GlowOptions& options, const at::Tensor& images);

}  // namespace trainbench
