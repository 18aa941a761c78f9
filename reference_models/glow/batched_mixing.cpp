// A scale's matrices are built in one batched call, and so are their gradients. ActNorm is folded
// into them: (s * x + b) W is x M + b W, with M = diag(s) W. Channels-last images are already a
// matrix with a row for each pixel, so a step is one product and no copy.
#include <ATen/ATen.h>

#include "reference_models/glow/mixing.hpp"

namespace trainbench {
namespace {

using at::Tensor;

Tensor as_rows(const Tensor& images) { return images.permute({0, 2, 3, 1}).flatten(0, 2); }

Tensor as_images(const Tensor& rows, const Tensor& like) {
  return rows.view({like.size(0), like.size(2), like.size(3), -1}).permute({0, 3, 1, 2});
}

// Each step's x -> x * matrix + bias.
struct AffineMaps {
  std::vector<Tensor> matrices;
  std::vector<Tensor> biases;

  [[nodiscard]] Tensor rows(std::size_t step, const Tensor& images) const {
    return at::addmm(biases[step], as_rows(images), matrices[step]);
  }
};

class BatchedMixing final : public Mixing {
 public:
  explicit BatchedMixing(const MixingWeights& weights)
      : scale_(weights.scale.squeeze(3)),
        shift_(weights.shift.squeeze(3)),
        vectors_(weights.vectors),
        reflections_(vectors_),
        product_(reflections_.first_two.bmm(reflections_.each[2])),
        at_matrices_(vectors_.size(0)),
        at_biases_(vectors_.size(0)) {}

  Tensor forward(std::size_t step, const Tensor& input) override {
    if (forward_.matrices.empty())
      forward_ = {(scale_ * product_).unbind(), (shift_ * product_).sum(1).unbind()};
    return as_images(forward_.rows(step, input), input);
  }

  Tensor inverse(std::size_t step, const Tensor& output) override {
    return as_images(inverse_maps().rows(step, output), output);
  }

  Flow backward(std::size_t step, const Flow& output) override {
    if (transposes_.empty()) transposes_ = (scale_ * product_).mT().unbind();
    const auto input = inverse_maps().rows(step, output.value);
    const auto gradient = as_rows(output.gradient);
    at_matrices_[step] = input.t().mm(gradient);
    at_biases_[step] = gradient.sum(0);
    return {as_images(input, output.value),
            as_images(gradient.mm(transposes_[step]), output.value)};
  }

  // With A the gradient at W, M = L'AR' and n = v'v, the gradient at a vector is
  // -(2/n) * ((M + M')v - 2 (v'Mv)/n v). L and R are the reflections before and after it.
  MixingWeights gradients() override {
    const auto at_matrix = at::stack(at_matrices_);
    const auto at_bias = at::stack(at_biases_).unsqueeze(1);
    const auto a = at::addcmul(scale_ * at_matrix, shift_, at_bias).unsqueeze(1);
    const auto m = reflections_.before().mT().matmul(a).matmul(reflections_.after().mT());
    const auto v = vectors_.unsqueeze(3);
    const auto n = v.square().sum(2, true);
    const auto mv = (m + m.mT()).matmul(v);  // v' times this is 2 v'Mv.
    const auto through_product = [&](const Tensor& gradient) {
      return (gradient * product_).sum(2, true).unsqueeze(3);
    };
    return {.scale = through_product(at_matrix),
            .shift = through_product(at_bias),
            .vectors = (-2 * (mv - (v * mv).sum(2, true) / n * v) / n).squeeze(3)};
  }

 private:
  const AffineMaps& inverse_maps() {
    if (inverse_.matrices.empty())
      inverse_ = {(product_ / scale_).mT().unbind(), (-shift_ / scale_).squeeze(2).unbind()};
    return inverse_;
  }

  Tensor scale_, shift_;  // Both are steps x channels x 1.
  Tensor vectors_;
  Reflections reflections_;
  Tensor product_;
  AffineMaps forward_, inverse_;
  std::vector<Tensor> transposes_, at_matrices_, at_biases_;
};

}  // namespace

Reflections::Reflections(const Tensor& vectors)
    : identity(at::eye(vectors.size(-1), vectors.options())) {
  const auto unit = vectors / vectors.square().sum(-1, true);
  each = at::addcmul(identity, unit.unsqueeze(-1), vectors.unsqueeze(-2), -2).unbind(-3);
  first_two = each[0].matmul(each[1]);
}

Tensor Reflections::before() const {
  return at::stack({identity.expand_as(first_two), each[0], first_two}, -3);
}

Tensor Reflections::after() const {
  return at::stack({each[1].matmul(each[2]), each[2], identity.expand_as(first_two)}, -3);
}

std::unique_ptr<Mixing> batched_mixer(const MixingWeights& weights) {
  return std::make_unique<BatchedMixing>(weights);
}

}  // namespace trainbench
