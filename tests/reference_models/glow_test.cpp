#include "reference_models/glow/glow.hpp"

#include <gtest/gtest.h>

#include "reference_models/training/trainer.hpp"

namespace trainbench::glow_test {

std::shared_ptr<Glow> small_glow(GlowOptions options) {
  at::manual_seed(1);
  options.depth = 2;
  options.width = 8;
  auto glow = std::make_shared<Glow>(options);
  glow->to(at::kDouble);
  // ActNorm is set from another batch, so that no gradient below is zero by construction.
  const at::NoGradGuard no_grad;
  glow->forward(at::rand({4, 3, 8, 8}, at::kDouble) * 2);
  for (auto& parameter : glow->parameters()) parameter += 0.01 * at::randn_like(parameter);
  return glow;
}

at::Tensor images() {
  at::manual_seed(2);
  return at::rand({3, 3, 8, 8}, at::kDouble);
}

std::vector<at::Tensor> gradients(const GlowOptions& options, double loss_scale = 1) {
  const auto glow = small_glow(options);
  (glow->forward(images()).loss * loss_scale).backward();
  return gradients_of(glow->parameters());
}

double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  return ((actual - expected).norm() / expected.norm()).item<double>();
}

TEST(Glow, LoopedClosedFormAndAutogradGradientsAgreeWithEachOtherAndFiniteDifferences) {
  const auto glow = small_glow({});
  const auto parameters = glow->named_parameters();
  const std::array all{gradients({.mixer = looped_mixer}), gradients({}),
                       gradients({.backward = GlowBackward::keeps_subnets}),
                       gradients({.backward = GlowBackward::autograd})};
  const auto input = images();
  const at::NoGradGuard no_grad;
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    // Every entry of the vectors, whose gradient is the point; the first few of the others.
    const auto& whole = *parameters[p];
    const auto entries = (whole.dim() == 4 ? whole[0][0][0] : whole.view(-1))
                             .slice(0, 0, parameters[p].key().ends_with("vectors") ? 144 : 6);
    const auto differences = at::zeros_like(entries);
    for (std::int64_t i = 0; i < entries.numel(); ++i) {
      const auto loss_at = [&](double shift) {
        const auto kept = entries[i].clone();
        entries[i] += shift;
        auto loss = glow->forward(input).loss;
        entries[i].copy_(kept);
        return loss;
      };
      differences[i].copy_((loss_at(1e-6) - loss_at(-1e-6)) / 2e-6);
    }
    for (const auto& variant : all) {
      const auto distance =
          (variant[p].flatten().slice(0, 0, entries.numel()) - differences).norm();
      EXPECT_LT((distance / variant[p].norm()).item<double>(), 1e-6) << parameters[p].key();
      EXPECT_LT(relative_error(variant[p], all.back()[p]), 1e-6) << parameters[p].key();
    }
  }
}

TEST(Glow, FrozenVectorsGetNoGradient) {
  const auto glow = small_glow({.mixer = frozen_mixer});
  glow->forward(images()).loss.backward();
  for (const auto& parameter : glow->named_parameters()) {
    EXPECT_EQ(parameter->grad().defined(), !parameter.key().ends_with("vectors"))
        << parameter.key();
  }
}

TEST(Glow, TheHandWrittenBackwardFollowsAScaledLoss) {
  EXPECT_LT(relative_error(gradients({}, 8).front(),
                           8 * gradients({.backward = GlowBackward::autograd}).front()),
            1e-9);
}

TEST(Glow, TheSqueezeOrdersChannelsByOffsetFirst) {
  const auto image = at::arange(8).view({1, 2, 2, 2});  // 4 * channel + 2 * dy + dx
  EXPECT_TRUE(
      trainbench::squeeze(image).flatten().equal(at::tensor({0, 4, 1, 5, 2, 6, 3, 7}, at::kLong)));
  EXPECT_TRUE(trainbench::unsqueeze(trainbench::squeeze(image)).equal(image));
}

}  // namespace trainbench::glow_test
