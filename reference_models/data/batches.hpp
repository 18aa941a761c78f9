// Images to batches. A batch stays packed bytes until it has reached the device.
#pragma once

#include <functional>

#include <ATen/core/Tensor.h>

#include "reference_models/data/dataset.hpp"

namespace trainbench {

struct Batch {
  at::Tensor images;  // packed: uint8, batch x height x width x 3
  at::Tensor labels;

  [[nodiscard]] Batch to(at::Device device) const { return {images.to(device), labels.to(device)}; }
};

struct Batching {
  std::int64_t size = 1;
  int side = 32;
  bool shuffle = false;  // anew for each epoch
  bool augment = false;  // a random flip, a shift of up to 2 pixels and one 4x4 cutout
  std::uint32_t seed = 0;
};

// Batch number `index` of an endless run of epochs. It depends on nothing but its number, so it is
// the same on whichever thread it is made. An epoch's last, partial batch is dropped; a set smaller
// than one batch is repeated to fill it.
using BatchSource = std::function<Batch(std::int64_t index)>;
BatchSource batches_of(const ImageSet& set, const Batching& batching);

// The first batches of the same run, as tables from which a device can gather them by itself.
struct BatchPlan {
  int side = 0;
  at::Tensor pixels;   // It is images x pixels x 3. For augmentation each image ends in a blank.
  at::Tensor labels;   // Each image has one.
  at::Tensor choices;  // It is steps x 3 x batch: each sample's image, move and hole.
  // The larger of a place's entries in these two is the pixel that goes there. Without
  // augmentation they are undefined.
  at::Tensor moves;
  at::Tensor holes;
};
BatchPlan plan_of(const ImageSet& set, const Batching& batching, std::int64_t steps);

// Packed bytes to floats of about zero mean and unit variance, batch x 3 x height x width.
at::Tensor normalised(const at::Tensor& packed,
                      at::MemoryFormat layout = at::MemoryFormat::Contiguous,
                      at::ScalarType type = at::kFloat);

// Packed bytes to [0, 1), channels-last, with uniform noise between the 256 levels.
at::Tensor dequantised(const at::Tensor& packed);

}  // namespace trainbench
