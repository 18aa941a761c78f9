#include <stdexcept>

#include "runners/suite/cuda/cuda.hpp"

namespace trainbench::cuda {
namespace {

[[noreturn]] void refuse() { throw std::logic_error("this worker was built without CUDA"); }

}  // namespace

bool built() { return false; }
Properties properties(int /*device*/) { refuse(); }
void mark_phases() { refuse(); }
void limit_memory(std::int64_t /*bytes*/) { refuse(); }
std::function<void()> capture(const std::function<void()>& /*work*/) { refuse(); }

at::Tensor convolve_grouped(const at::Tensor& /*input*/, const at::Tensor& /*weight*/,
                            std::int64_t /*stride*/, std::int64_t /*padding*/,
                            std::int64_t /*groups*/) {
  refuse();
}

at::Tensor convolve_per_group(const at::Tensor& /*input*/, const at::Tensor& /*weight*/,
                              std::int64_t /*stride*/, std::int64_t /*padding*/,
                              std::int64_t /*groups*/) {
  refuse();
}

}  // namespace trainbench::cuda
