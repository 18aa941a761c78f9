// Only a device's caching allocator has an exception type for running out of memory. The CPU's
// allocator, the CUDA runtime, cuBLAS and cuDNN only say so. The Python worker has the same lists.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace trainbench::inline schema {

inline constexpr double nearly_full = 0.9;

// `fill` is the share of the device's memory in use. Some errors have other causes too, and count
// only on a device that is nearly full.
inline bool is_out_of_memory(std::string_view message, double fill = 0) {
  constexpr std::array certain{"can't allocate memory", "out of memory", "OutOfMemoryError",
                               "_ALLOC_FAILED", "_ALLOCATION_FAILED"};
  constexpr std::array likely{"CUBLAS_STATUS_NOT_INITIALIZED", "CUDNN_STATUS_NOT_INITIALIZED",
                              "CUDNN_STATUS_INTERNAL_ERROR", "unable to find an engine"};
  const auto said = [&](const char* words) { return message.find(words) != message.npos; };
  return std::ranges::any_of(certain, said) ||
         (fill > nearly_full && std::ranges::any_of(likely, said));
}

}  // namespace trainbench::inline schema
