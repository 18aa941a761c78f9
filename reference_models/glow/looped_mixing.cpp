// The mixing as it was reported, and the report's workaround. Both are slow on purpose.
#include <array>

#include <ATen/ATen.h>

#include "reference_models/glow/mixing.hpp"

namespace trainbench {
namespace {

using at::Tensor;

constexpr std::array in_order{0, 1, 2};
constexpr std::array reversed{2, 1, 0};

Tensor reflect_each_sample(const Tensor& vectors, const Tensor& input, std::array<int, 3> order) {
  const auto images = input.contiguous();
  std::vector<Tensor> samples;
  for (std::int64_t sample = 0; sample < images.size(0); ++sample) {
    auto pixels = images[sample].flatten(1);
    for (const int m : order) {
      const auto v = vectors[m];
      const auto norm = v.dot(v).item<double>();
      pixels = pixels.addr(v, pixels.t().mv(v), 1, -2 / norm);
    }
    samples.push_back(pixels);
  }
  return at::stack(samples).view_as(images).contiguous(at::MemoryFormat::ChannelsLast);
}

// Returns the derivative of H1 * H2 * H3 by each entry of each vector: 3 x c matrices of c x c.
Tensor derivatives(const Tensor& vectors) {
  const Reflections reflections(vectors);
  const auto channels = vectors.size(1);
  const auto n = vectors.square().sum(1).view({3, 1, 1, 1});
  const auto row = vectors.view({3, 1, 1, channels});
  const auto unit_times_v = reflections.identity.view({1, channels, channels, 1}) * row;
  const auto of_reflection = -2 / n * (unit_times_v + unit_times_v.mT()) +
                             4 / n.square() * vectors.view({3, channels, 1, 1}) * row.mT() * row;
  return reflections.before()
      .unsqueeze(1)
      .matmul(of_reflection)
      .matmul(reflections.after().unsqueeze(1));
}

Tensor gradient_of_each_entry(const Tensor& vectors, const Tensor& input, const Tensor& gradient) {
  const auto by_entry = derivatives(vectors).flatten(0, 1);
  std::vector<double> sums(vectors.numel());
  for (std::int64_t sample = 0; sample < input.size(0); ++sample) {
    const auto rows = input[sample].flatten(1).t().contiguous();
    const auto row_gradients = gradient[sample].flatten(1).t().flatten();
    for (std::int64_t entry = 0; entry < vectors.numel(); ++entry) {
      sums[entry] += rows.mm(by_entry[entry]).view(-1).dot(row_gradients).item<double>();
    }
  }
  return at::tensor(sums, at::kDouble).to(vectors.options()).view_as(vectors);
}

class LoopedMixing final : public Mixing {
 public:
  LoopedMixing(const MixingWeights& weights, bool vectors_learn)
      : scales_(weights.scale.unbind()),
        shifts_(weights.shift.unbind()),
        vectors_(weights.vectors.unbind()),
        at_scales_(scales_.size()),
        at_shifts_(scales_.size()),
        at_vectors_(vectors_learn ? scales_.size() : 0) {}

  Tensor forward(std::size_t step, const Tensor& input) override {
    return reflect_each_sample(vectors_[step], at::addcmul(shifts_[step], scales_[step], input),
                               in_order);
  }

  Tensor inverse(std::size_t step, const Tensor& output) override {
    return (reflect_each_sample(vectors_[step], output, reversed) - shifts_[step]) / scales_[step];
  }

  // The reported code inverts the output twice: once as part of the step, for the layers before
  // this one, and once more in this layer's own backward, for the gradient loop.
  Flow backward(std::size_t step, const Flow& output) override {
    const auto input = inverse(step, output.value);
    const auto normed = reflect_each_sample(vectors_[step], output.value, reversed);
    const auto at_normed = reflect_each_sample(vectors_[step], output.gradient, reversed);
    if (!at_vectors_.empty())
      at_vectors_[step] = gradient_of_each_entry(vectors_[step], normed, output.gradient);
    at_scales_[step] = (at_normed * input).sum({0, 2, 3}).view({-1, 1, 1});
    at_shifts_[step] = at_normed.sum({0, 2, 3}).view({-1, 1, 1});
    return {input, at_normed * scales_[step]};
  }

  MixingWeights gradients() override {
    return {at::stack(at_scales_), at::stack(at_shifts_),
            at_vectors_.empty() ? Tensor() : at::stack(at_vectors_)};
  }

 private:
  std::vector<Tensor> scales_, shifts_, vectors_;
  std::vector<Tensor> at_scales_, at_shifts_, at_vectors_;
};

}  // namespace

std::unique_ptr<Mixing> looped_mixer(const MixingWeights& weights) {
  return std::make_unique<LoopedMixing>(weights, true);
}

std::unique_ptr<Mixing> frozen_mixer(const MixingWeights& weights) {
  return std::make_unique<LoopedMixing>(weights, false);
}

}  // namespace trainbench
