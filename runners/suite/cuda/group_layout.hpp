// Where each group's share of a contiguous tensor lies, so that a loop over groups needs no copy.
// Plain arithmetic: this header needs no CUDA, and is tested on the CPU.
#pragma once

#include <array>
#include <cstdint>

namespace trainbench::cuda {

using Dimensions = std::array<std::int64_t, 4>;

struct GroupSlice {
  Dimensions sizes;
  Dimensions strides;  // A slice keeps the strides of the whole tensor.
  std::int64_t step;   // Consecutive groups start this many elements apart.
};

// Activations are cut along dimension 1, their channels, and weights along dimension 0.
constexpr GroupSlice slice_into(std::int64_t parts, int dimension, const Dimensions& whole) {
  GroupSlice slice{.sizes = whole,
                   .strides = {whole[1] * whole[2] * whole[3], whole[2] * whole[3], whole[3], 1}};
  slice.sizes[dimension] /= parts;
  slice.step = slice.sizes[dimension] * slice.strides[dimension];
  return slice;
}

}  // namespace trainbench::cuda
