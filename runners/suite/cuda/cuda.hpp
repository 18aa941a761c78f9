// Everything that needs CUDA's own headers. A build without CUDA links absent.cpp instead.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

namespace trainbench::cuda {

bool built();

struct Properties {
  std::string uuid;  // It is spelt as NVML spells it.
  bool has_tf32_and_bfloat16 = false;
  std::map<std::string, std::string> details;
};
Properties properties(int device);

// From now on, each phase of a step is an NVTX range, which Nsight Systems shows.
void mark_phases();

// A grouped convolution of stride 1 that keeps the image's size.
struct ConvolutionOperands {
  at::Tensor input;
  at::Tensor weight;
  at::Tensor output_gradient;
  std::int64_t groups = 1;
};

// Computes the output, the input's gradient and the weight's gradient.
using ConvolutionPass = std::function<std::vector<at::Tensor>()>;

// Calls cuDNN directly: once for all groups, or once for each by pointer offset, with no copy.
ConvolutionPass cudnn_convolution(const ConvolutionOperands& operands, bool call_per_group);

}  // namespace trainbench::cuda
