// What the suites that train a model have in common.
#pragma once

#include "reference_models/networks/layers.hpp"
#include "reference_models/training/trainer.hpp"
#include "suites/execution.hpp"

namespace trainbench {

// A workload whose step is the trainer's, on batches of `images`. Its result is the next loss.
Workload training(const Case& c, Recipe recipe, Feed feed, std::int64_t images);

// Goes round `count` batches that are already on the device, for suites that are not about data.
// A count of 0 takes the case's distinct_batches.
Loader resident_batches(const Case& c, std::int64_t size, int side = 32, std::int64_t count = 0);

// Returns a copy of all the parameters as one tensor, and of any buffers but counters as another.
Tensors learnt_by(const torch::nn::Module& model);

// A few steps on one batch take 2% off its loss. `smaller` shrinks the case for that.
Check loss_falls(const Pattern& smaller);

// Trains on `images` with the workload's precision and switches, and compares with float64: the
// network's output, and for each ConvNorm alone its output, gradients and running statistics.
// Through a whole network, rounding flips ReLUs and pooling choices, which would hide a fault in
// the gradients. Each call of `make` must return the same network, on the images' device.
CheckOutcome trains_as_in_float64(const std::function<LayerPtr()>& make, const at::Tensor& images,
                                  const Workload& timed);

}  // namespace trainbench
