#include "runners/suite/cuda/cuda.hpp"

#include <ATen/ATen.h>
#include <gtest/gtest.h>

#include "reference_models/networks/convolution_relu.hpp"
#include "reference_models/networks/layers.hpp"
#include "runners/suite/cuda/group_layout.hpp"
#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/profile.hpp"
#include "runners/system/machine/gpu.hpp"

namespace trainbench::cuda_test {

struct Operands {
  at::Tensor input;
  at::Tensor weight;
  at::Tensor output_gradient;
};

// Output channels differ from input channels and height from width, so a swapped one shows.
Operands operands(std::int64_t groups) {
  at::manual_seed(0);
  return {at::randn({3, 8, 5, 7}), at::randn({16, 8 / groups, 3, 3}), at::randn({3, 16, 5, 7})};
}

Tensors by_libtorch(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& gradient,
                    std::int64_t groups) {
  const auto [to_input, to_weight, none] =
      at::convolution_backward(gradient, input, weight, std::nullopt, {1, 1}, {1, 1}, {1, 1}, false,
                               {0, 0}, groups, {true, true, false});
  return {at::conv2d(input, weight, {}, 1, 1, 1, groups), to_input, to_weight};
}

TEST(GroupLayout, ALoopOverOffsetsAndStridesIsAGroupedConvolution) {
  for (const std::int64_t groups : {1, 2, 8}) {
    const auto o = operands(groups);
    const Tensors looped{at::zeros_like(o.output_gradient), at::zeros_like(o.input),
                         at::zeros_like(o.weight)};
    for (std::int64_t g = 0; g < groups; ++g) {
      // What cuDNN sees: a pointer, sizes and strides.
      const auto part = [&](const at::Tensor& t, int dimension) {
        const auto slice =
            cuda::slice_into(groups, dimension, {t.size(0), t.size(1), t.size(2), t.size(3)});
        return at::from_blob(t.data_ptr<float>() + g * slice.step, slice.sizes, slice.strides);
      };
      ASSERT_TRUE(part(o.weight, 0).is_contiguous());  // a filter descriptor has no strides
      const auto results =
          by_libtorch(part(o.input, 1), part(o.weight, 0), part(o.output_gradient, 1), 1);
      for (int i = 0; i < 3; ++i) part(looped[i], i == 2 ? 0 : 1).copy_(results[i]);
    }
    const auto outcome =
        close_to(looped, by_libtorch(o.input, o.weight, o.output_gradient, groups), 1e-5);
    EXPECT_TRUE(outcome.passed) << groups << ": " << outcome.detail;
  }
}

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    device = open_device({});
    if (!device.is_cuda()) GTEST_SKIP() << "needs a GPU";
  }
  c10::Device device = c10::kCPU;
};

TEST_F(Cuda, DirectCudnnCallsMatchLibTorch) {
  set_switches_for_checks();
  for (const std::int64_t groups : {1, 2, 8}) {
    const auto o = operands(groups);
    for (const std::int64_t stride : {1, 2}) {
      const auto results = [&](Convolve convolve) {
        const Tensors leaves{o.input.to(device).requires_grad_(),
                             o.weight.to(device).requires_grad_()};
        const auto output = convolve(leaves[0], leaves[1], stride, 1, groups);
        output.square().sum().backward();
        return Tensors{output, leaves[0].grad(), leaves[1].grad()};
      };
      for (const auto direct : {cuda::convolve_grouped, cuda::convolve_per_group}) {
        const auto outcome = close_to(results(direct), results(convolve_grouped), 1e-4);
        EXPECT_TRUE(outcome.passed) << groups << " groups: " << outcome.detail;
      }
    }
  }
}

TEST_F(Cuda, DirectCudnnCallsAreCounted) {
  const auto work = [&](const char* impl) {
    const Settings axes{{"impl", impl}, {"groups", "32"}, {"format", "float32"}};
    return profile_case(Case({.suite = "grouped_conv", .scale = "smoke", .axes = axes}, device))
        .first;
  };
  EXPECT_EQ(work("cudnn_loop").flops, work("native").flops);
  EXPECT_EQ(work("cudnn_loop").ops - work("cudnn_native").ops, 3 * 31);
}

// cuDNN is also given the output, still uninitialised, as something to add zero times.
TEST_F(Cuda, TheFusedConvolutionMatchesItsPartsAsTimedWhateverItsMemoryHeld) {
  const auto random = [&](at::IntArrayRef shape) {
    return at::randn(shape).to(device).contiguous(at::MemoryFormat::ChannelsLast);
  };
  const auto input = random({16, 6, 16, 16});
  const ConvolutionRelu layer{random({256, 6, 3, 3}), at::randn({256}).to(device), 1, 1};
  for (const bool autotune : {true, false}) {
    const auto fused =
        as_timed({.tf32 = autotune ? Tf32::on : Tf32::off, .autotune = autotune}, [&] {
          std::ignore = at::full({16, 256, 16, 16}, NAN, input.options());
          return Tensors{layer(input)};
        });
    const auto outcome = close_to(fused, {layer.unfused(input)}, 4e-3);
    EXPECT_TRUE(outcome.passed) << outcome.detail;
  }
}

TEST_F(Cuda, NvmlFindsTheCardByItsUuid) {
  const auto properties = cuda::properties(device.index());
  const auto gpu = Gpu::find(properties.uuid);
  ASSERT_TRUE(gpu);
  EXPECT_EQ(gpu->describe().at("gpu"), properties.details.at("gpu"));
  EXPECT_GT(gpu->read().clock_mhz, 0);
}

}  // namespace trainbench::cuda_test
