// The ways to compute a grouped convolution.
#pragma once

#include "reference_models/networks/layers.hpp"
#include "runners/suite/cuda/cuda.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench {

inline std::vector<Choice<Convolve>::Option> grouped_implementations() {
  return {{"native", convolve_grouped},
          {"loop", convolve_per_group,
           "deliberately bad: a call for each group, with a split and a concatenation"},
          {"cudnn_native", cuda::convolve_grouped},
          {"cudnn_loop", cuda::convolve_per_group,
           "deliberately bad: the reported cuDNN call for each group"}};
}

inline bool calls_cudnn_directly(Convolve convolve) {
  return convolve != convolve_grouped && convolve != convolve_per_group;
}

// Skips the case if its device cannot run this.
inline Convolve available(Convolve convolve, const Case& c) {
  if (calls_cudnn_directly(convolve) && !c.device().is_cuda())
    Case::skip("direct cuDNN calls need a CUDA GPU");
  return convolve;
}

}  // namespace trainbench
