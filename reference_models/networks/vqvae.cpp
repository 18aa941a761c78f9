#include "reference_models/networks/vqvae.hpp"

#include <torch/types.h>

namespace trainbench {
namespace {

using at::Tensor;

constexpr std::int64_t code_count = 512;
constexpr std::int64_t code_values = 64;
constexpr double decay = 0.99;
constexpr double smoothing = 1e-5;

// The first ReLU must leave its input alone, because the shortcut adds that input.
LayerPtr residual_block() {
  return residual(chain(
      {apply([](const Tensor& x) { return x.relu(); }), conv_relu({128, 32}), conv({32, 128, 1})}));
}

LayerPtr conv_and_two_blocks(std::int64_t in) {
  return chain({conv({in, 128}), residual_block(), residual_block(), relu()});
}

LayerPtr halve(std::int64_t in, std::int64_t out) { return conv_relu({in, out, 4, 2}); }
LayerPtr double_up(std::int64_t in, std::int64_t out) { return transposed_conv({in, out, 4, 2}); }

}  // namespace

Quantiser::Quantiser(std::int64_t codes, std::int64_t values)
    : codebook_(register_buffer("codebook", torch::randn({codes, values}))),
      counts_(register_buffer("counts", torch::zeros({codes}))),
      sums_(register_buffer("sums", codebook_.clone())) {}

Quantiser::Output Quantiser::forward(const Tensor& input) {
  const auto by_position = input.detach().permute({0, 2, 3, 1});
  const auto vectors = by_position.flatten(0, 2);
  // A vector's own norm is the same for every code, so the distances leave it out.
  const auto nearest =
      at::addmm(codebook_.square().sum(1), vectors, codebook_.t(), 1, -2).argmin(1);
  const auto codes = codebook_.index_select(0, nearest)
                         .view(by_position.sizes())
                         .permute({0, 3, 1, 2})
                         .contiguous(input.suggest_memory_format());
  if (is_training()) follow(vectors, nearest);
  return {input + (codes - input.detach()), at::mse_loss(input, codes)};
}

// Through a product with one-hot rows, because index_add is not deterministic on a GPU.
void Quantiser::follow(const Tensor& vectors, const Tensor& nearest) {
  const auto codes = codebook_.size(0);
  const auto assigned =
      vectors.new_zeros({vectors.size(0), codes}).scatter_(1, nearest.unsqueeze(1), 1);
  counts_.lerp_(assigned.sum(0), 1 - decay);
  sums_.lerp_(assigned.t().mm(vectors), 1 - decay);
  const auto total = counts_.sum();
  const auto smoothed =
      (counts_ + smoothing) / (total + static_cast<double>(codes) * smoothing) * total;
  codebook_.copy_(sums_ / smoothed.unsqueeze(1));
}

VqVae::VqVae()
    : bottom_encoder_(register_module(
          "bottom_encoder", chain({halve(3, 64), halve(64, 128), conv_and_two_blocks(128)}))),
      top_encoder_(register_module("top_encoder", chain({halve(128, 64), conv_and_two_blocks(64),
                                                         conv({128, code_values, 1})}))),
      top_quantiser_(
          register_module("top_quantiser", std::make_shared<Quantiser>(code_count, code_values))),
      top_decoder_(register_module("top_decoder",
                                   chain({conv_and_two_blocks(code_values), double_up(128, 64)}))),
      bottom_projection_(register_module("bottom_projection", conv({192, code_values, 1}))),
      bottom_quantiser_(register_module("bottom_quantiser",
                                        std::make_shared<Quantiser>(code_count, code_values))),
      upsampler_(register_module("upsampler", double_up(code_values, 64))),
      decoder_(register_module("decoder", chain({conv_and_two_blocks(128), double_up(128, 64),
                                                 relu(), double_up(64, 3)}))) {}

VqVae::Output VqVae::forward(const Tensor& images) {
  const auto encoded = bottom_encoder_->forward(images);
  const auto top = top_quantiser_->forward(top_encoder_->forward(encoded));
  const auto context = at::cat({top_decoder_->forward(top.codes), encoded}, 1);
  const auto bottom = bottom_quantiser_->forward(bottom_projection_->forward(context));
  const auto reconstruction =
      decoder_->forward(at::cat({upsampler_->forward(top.codes), bottom.codes}, 1));
  return {reconstruction, at::mse_loss(reconstruction, images), top.commitment + bottom.commitment};
}

}  // namespace trainbench
