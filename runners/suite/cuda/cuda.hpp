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

// Lets the allocator hold at most this much of the current device's memory. 0 lifts the limit.
void limit_memory(std::int64_t bytes);

// Captures a CUDA graph, for runners/suite/graph.hpp.
std::function<void()> capture(const std::function<void()>& work);

// These call cuDNN directly, in the backward pass too, on contiguous float32 tensors. The first
// makes one call for all groups. The second makes one for each, by pointer offset and with no copy.
at::Tensor convolve_grouped(const at::Tensor& input, const at::Tensor& weight, std::int64_t stride,
                            std::int64_t padding, std::int64_t groups);
at::Tensor convolve_per_group(const at::Tensor& input, const at::Tensor& weight,
                              std::int64_t stride, std::int64_t padding, std::int64_t groups);

}  // namespace trainbench::cuda
