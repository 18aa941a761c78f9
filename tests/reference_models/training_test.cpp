#include <gtest/gtest.h>
#include <torch/optim/adam.h>
#include <torch/optim/sgd.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/optimizers.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/loader_checks.hpp"

namespace trainbench::training_test {

// Glow's count follows from its reported layers. The report itself says about 50 million.
TEST(Models, HaveTheParameterCountsOfTheirLayers) {
  EXPECT_EQ(parameter_count(Glow({})), 15'643'776);
  EXPECT_EQ(parameter_count(VqVae()), 1'388'867);
  EXPECT_EQ(parameter_count(*resnet9()), 6'573'130);
  EXPECT_EQ(parameter_count(*fast_cifar_net()), 2'274'880);
  const auto count = [](std::int64_t third_stage, std::int64_t groups, std::int64_t inner) {
    return parameter_count(
        *resnext({.blocks = {3, 4, third_stage, 3}, .groups = groups, .inner_width = inner}));
  };
  EXPECT_EQ(count(6, 1, 64), 25'557'032);
  EXPECT_EQ(count(6, 32, 128), 25'028'904);
  EXPECT_EQ(count(6, 64, 256), 45'192'488);
  EXPECT_EQ(count(23, 1, 64), 44'549'160);
  EXPECT_EQ(count(23, 32, 128), 44'177'704);
  EXPECT_EQ(count(23, 64, 256), 83'455'272);
}

TEST(Recipes, ADeepGlowLowersItsLossInEveryOneOfItsFirstSteps) {
  at::manual_seed(0);
  const auto images = dequantised(batches_of(generated_dataset().train, {.size = 2})(0).images);
  Trainer trainer(glow_recipe(std::make_shared<Glow>(GlowOptions{}), at::kCPU),
                  Feed([=] { return Batch{images, at::zeros({2})}; }, at::kCPU, std::identity()));
  auto loss = trainer.step().item<double>();
  for (int step = 0; step < 3; ++step) {
    const double before = std::exchange(loss, trainer.step().item<double>());
    EXPECT_LT(loss, before);
  }
}

// Each image is one flat colour, which is also its label.
ImageSet numbered(int count) {
  ImageSet set{.image = [](std::int64_t i) {
    Image image(32, 32);
    std::ranges::fill(image.rgb, i);
    return image;
  }};
  for (int i = 0; i < count; ++i) set.labels.push_back(i);
  return set;
}

TEST(Batches, AShuffledEpochHoldsEachImageOnceWithItsLabel) {
  const auto source = batches_of(numbered(12), {.size = 4, .shuffle = true});
  const auto epoch = [&](std::int64_t n) {
    return at::cat({source(3 * n).labels, source(3 * n + 1).labels, source(3 * n + 2).labels});
  };
  EXPECT_TRUE(std::get<0>(epoch(1).sort()).equal(at::arange(12)));
  EXPECT_FALSE(epoch(0).equal(epoch(1)));
  EXPECT_TRUE(source(4).images.amax({1, 2, 3}).to(at::kLong).equal(source(4).labels));
}

TEST(Batches, AugmentationBlanksOneCutoutAndAtMostTwoRowsAndColumns) {
  const auto blank =
      batches_of(numbered(1), {.size = 200, .augment = true})(0).images.select(3, 0).ne(0).sum(
          {1, 2});
  EXPECT_EQ(blank.min().item<int>(), 16);
  EXPECT_EQ(blank.max().item<int>(), 16 + 32 * 32 - 30 * 30);
}

TEST(Loaders, GiveTheSameBatchesForASeedAndOthersForAnother) {
  const auto source = [](std::uint32_t seed) {
    return batches_of(first(generated_dataset().train, 40),
                      {.size = 4, .shuffle = true, .augment = true, .seed = seed});
  };
  EXPECT_TRUE(batches_are_equal(prefetched(source(1), 3), streamed(source(1)), 25).passed);
  EXPECT_TRUE(batches_are_equal(preloaded(source(1), 10), streamed(source(1)), 10).passed);
  EXPECT_FALSE(batches_are_equal(streamed(source(2)), streamed(source(1)), 1).passed);
}

TEST(Loaders, ADeviceGathersTheBatchesThatTheHostMakes) {
  const auto images = first(generated_dataset().train, 40);
  for (const bool augment : {false, true}) {
    const Batching batching{.size = 4, .shuffle = true, .augment = augment};
    EXPECT_TRUE(batches_are_equal(gathered(plan_of(images, batching, 25), at::kCPU),
                                  preloaded(batches_of(images, batching), 25), 30)
                    .passed);
  }
}

TEST(Loaders, ReusedBuffersAreSoundWhenStreamedAndRepeatWhenPreloaded) {
  const auto reusing = [] { return reusing_buffers(batches_of(numbered(20), {.size = 2}), 3); };
  EXPECT_TRUE(batches_are_distinct(streamed(reusing()), 10).passed);
  EXPECT_EQ(batches_are_distinct(preloaded(reusing(), 10), 10).detail,
            "saw 3 distinct batches in an epoch of 10");
}

TEST(Loaders, AFailureOnAThreadReachesTheStep) {
  EXPECT_THROW(prefetched([](std::int64_t) -> Batch { throw DataError("bad"); }, 2)(), DataError);
}

TEST(LossScaler, UnscalesGradientsAndHalvesItsScaleOnOverflow) {
  LossScaler scaler(at::kCPU);
  const auto gradient = scaler.scaled(at::ones(2));
  EXPECT_EQ(scaler.unscale({gradient}).item<float>(), 0);
  EXPECT_TRUE(gradient.equal(at::ones(2)));
  EXPECT_EQ(scaler.unscale({at::ones(1) / 0}).item<float>(), 1);
  EXPECT_EQ(scaler.scaled(at::ones({})).item<float>(), 32768);
}

TEST(Trainer, SkipsTheUpdateWhenFloat16Overflows) {
  const auto network = chain(
      {global_average_pool(), linear(3, 10), apply([](const at::Tensor& x) { return x * 100; })});
  Trainer trainer(fast_cifar_recipe(network, at::kCPU, {.steps = 10'000, .precision = at::kHalf}),
                  Feed(streamed(batches_of(numbered(4), {.size = 4})), at::kCPU));
  const auto weight = network->parameters().front();
  const auto before = weight.clone();
  for (int i = 0; i < 2; ++i) trainer.step();
  EXPECT_TRUE(weight.equal(before));
  for (int i = 0; i < 16; ++i) trainer.step();
  EXPECT_FALSE(weight.equal(before));
  EXPECT_TRUE(weight.isfinite().all().item<bool>());
}

TEST(FusedOptimizers, MoveWeightsAsLibTorchsOwnDoWhateverTheGradientsLayout) {
  namespace optim = torch::optim;
  const auto trained = [](const auto& make_step) {
    at::manual_seed(0);
    const Tensors weights{at::randn({4, 3, 2, 2}).contiguous(at::MemoryFormat::ChannelsLast),
                          at::randn({5})};
    auto update = make_step(weights);
    for (int step = 0; step < 4; ++step) {
      for (const auto& weight : weights) weight.mutable_grad() = at::randn(weight.sizes());
      update();
    }
    return at::cat({weights[0].flatten(), weights[1]});
  };
  const auto ours = [&](auto optimizer) {
    return trained([&](const Tensors& weights) {
      return [=]() mutable { optimizer.apply(update_of(weights, at::scalar_tensor(0.1))); };
    });
  };
  const auto theirs = [&]<typename Own>(std::type_identity<Own>, const auto& options) {
    return trained([&](const Tensors& weights) {
      return [own = std::make_shared<Own>(weights, options)] { own->step(); };
    });
  };
  const auto sgd = optim::SGDOptions(0.1).momentum(0.9).weight_decay(0.01);
  EXPECT_TRUE(
      ours(Sgd{0.9, 0.01}).allclose(theirs(std::type_identity<optim::SGD>(), sgd), 1e-5, 1e-6));
  EXPECT_TRUE(ours(Adam{}).allclose(
      theirs(std::type_identity<optim::Adam>(), optim::AdamOptions(0.1)), 1e-5, 1e-6));
}

TEST(Recipes, TheFastRateRisesToItsPeakAtEpochFiveAndFallsToZero) {
  const auto rates = fast_cifar_recipe(fast_cifar_net(10, 16), at::kCPU, {.steps = 240}).rates;
  EXPECT_FLOAT_EQ(rates[25], 0.25);
  EXPECT_FLOAT_EQ(rates[50], 0.5);
  EXPECT_EQ(rates.back(), 0);
}

}  // namespace trainbench::training_test
