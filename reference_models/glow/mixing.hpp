// The linear half of Glow's flow steps: ActNorm, and then the 1x1 convolution. That multiplies each
// pixel, as a row, by H1 * H2 * H3, where Hm = I - 2vv'/(v'v) for three learned vectors. The
// product is orthogonal, so its inverse is its transpose.
#pragma once

#include <memory>

#include <ATen/core/Tensor.h>

namespace trainbench {

// Images and the loss's gradient at them. Both are B x channels x H x W, channels-last.
struct Flow {
  at::Tensor value;
  at::Tensor gradient;
};

// The weights of all the steps of one scale, or their gradients.
struct MixingWeights {
  at::Tensor scale;    // It is steps x channels x 1 x 1.
  at::Tensor shift;    // It has the same shape.
  at::Tensor vectors;  // It is steps x 3 x channels. Vectors that do not learn have no gradient.
};

// One pass through a scale, with its weights as they are now.
class Mixing {
 public:
  virtual ~Mixing() = default;

  virtual at::Tensor forward(std::size_t step, const at::Tensor& input) = 0;
  virtual at::Tensor inverse(std::size_t step, const at::Tensor& output) = 0;
  // Recovers a step's input and its gradient from the output's.
  virtual Flow backward(std::size_t step, const Flow& output) = 0;
  // Call it once every step has had its backward().
  virtual MixingWeights gradients() = 0;
};

// One way to compute the mixing.
using Mixer = std::unique_ptr<Mixing> (*)(const MixingWeights& weights);

// As reported: a host loop over samples, and for the gradient over vectors and channels too, with
// a value read back in every turn.
std::unique_ptr<Mixing> looped_mixer(const MixingWeights& weights);
// The report's workaround: the same loop over samples, and no gradient for the vectors.
std::unique_ptr<Mixing> frozen_mixer(const MixingWeights& weights);
// One matrix product for the batch, and the gradient in closed form. Nothing is read back.
std::unique_ptr<Mixing> batched_mixer(const MixingWeights& weights);

// The three reflections of each set of vectors, and the products around them.
struct Reflections {
  explicit Reflections(const at::Tensor& vectors);  // They are ... x 3 x channels.

  // For each reflection, these give the product of those before it and of those after it.
  [[nodiscard]] at::Tensor before() const;
  [[nodiscard]] at::Tensor after() const;

  at::Tensor identity;
  std::vector<at::Tensor> each;
  at::Tensor first_two;
};

}  // namespace trainbench
