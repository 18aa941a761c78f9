#include <stdexcept>

#include "runners/suite/cuda/cuda.hpp"

namespace trainbench::cuda {
namespace {

[[noreturn]] void refuse() { throw std::logic_error("this worker was built without CUDA"); }

}  // namespace

bool built() { return false; }
Properties properties(int /*device*/) { refuse(); }
void mark_phases() { refuse(); }
ConvolutionPass cudnn_convolution(const ConvolutionOperands& /*operands*/,
                                  bool /*call_per_group*/) {
  refuse();
}

}  // namespace trainbench::cuda
