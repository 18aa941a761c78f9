// The training step that every suite shares.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <torch/nn/module.h>

#include "reference_models/data/loaders.hpp"
#include "reference_models/data/rows.hpp"
#include "reference_models/data/transfer.hpp"
#include "reference_models/training/optimizers.hpp"
#include "reference_models/training/precision.hpp"

namespace trainbench {

// A model and how it learns. The model is already on its device.
struct Recipe {
  std::shared_ptr<torch::nn::Module> model;
  std::function<at::Tensor(const at::Tensor& inputs, const at::Tensor& labels)> loss;
  Optimizer optimizer;
  std::vector<float> rates;      // Each step has a learning rate, and the last one then holds.
  double max_gradient_norm = 0;  // 0 does not clip.
  at::ScalarType precision = at::kFloat;
};

// Where batches come from, and how they become the model's input once they are on the device.
class Feed {
 public:
  using Convert = std::function<at::Tensor(const at::Tensor& packed)>;

  Feed(
      Loader loader, at::Device device,
      Convert convert = [](const at::Tensor& packed) { return normalised(packed); });

  // The phases data and transfer.
  Batch next();

  [[nodiscard]] at::Device device() const { return device_; }

 private:
  Loader loader_;
  at::Device device_;
  Transfer transfer_;
  Convert convert_;
};

class Trainer {
 public:
  Trainer(Recipe recipe, Feed feed);

  // Takes one update, and returns the loss. It reads nothing back. After the first, a CUDA graph
  // can hold it if the feed's loader is gathered().
  at::Tensor step();

  [[nodiscard]] const Recipe& recipe() const { return recipe_; }

 private:
  void update();

  Recipe recipe_;
  Feed feed_;
  std::vector<at::Tensor> parameters_;
  Rows rates_;
  std::optional<LossScaler> scaler_;
};

std::int64_t parameter_count(const torch::nn::Module& model);

// The gradients of the parameters that have one.
std::vector<at::Tensor> gradients_of(const std::vector<at::Tensor>& parameters);

}  // namespace trainbench
