#include <nvtx3/nvToolsExt.h>

#include <span>

#include <ATen/cuda/CUDAGraph.h>
#include <ATen/record_function.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <fmt/ranges.h>

#include "runners/suite/cuda/cuda.hpp"

namespace trainbench::cuda {
namespace {

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string uuid_text(const cudaUUID_t& uuid) {
  const std::span bytes(reinterpret_cast<const unsigned char*>(uuid.bytes), sizeof uuid.bytes);
  const auto hex = [&](int first, int count) {
    return fmt::format("{:02x}", fmt::join(bytes.subspan(first, count), ""));
  };
  return fmt::format("GPU-{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
}

}  // namespace

bool built() { return true; }

Properties properties(int device) {
  cudaDeviceProp card{};
  int runtime = 0;
  int driver = 0;
  C10_CUDA_CHECK(cudaGetDeviceProperties(&card, device));
  C10_CUDA_CHECK(cudaRuntimeGetVersion(&runtime));
  C10_CUDA_CHECK(cudaDriverGetVersion(&driver));
  return {.uuid = uuid_text(card.uuid),
          .has_tf32_and_bfloat16 = card.major >= 8,
          .details = {{"gpu", card.name},
                      {"gpu_capability", fmt::format("{}.{}", card.major, card.minor)},
                      {"gpu_memory", fmt::format("{} MiB", card.totalGlobalMem >> 20)},
                      {"gpu_multiprocessors", std::to_string(card.multiProcessorCount)},
                      {"cuda", version_text(runtime)},
                      {"cuda_driver", version_text(driver)},
                      {"cudnn", std::to_string(cudnnGetVersion())}}};
}

void mark_phases() {
  // Both calls return a nesting level, or a negative value when no tool is listening.
  const auto push = [](const at::RecordFunction& scope) -> std::unique_ptr<at::ObserverContext> {
    nvtxRangePushA(scope.name());
    return nullptr;
  };
  const auto pop = [](const at::RecordFunction&, at::ObserverContext*) { nvtxRangePop(); };
  // The callback is limited to user scopes, so operators pay nothing for it.
  at::addGlobalCallback(
      at::RecordFunctionCallback(push, pop).scopes({at::RecordScope::USER_SCOPE}));
}

void limit_memory(std::int64_t bytes) {
  std::size_t free = 0;
  std::size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  const double share = static_cast<double>(bytes) / static_cast<double>(total);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(bytes == 0 ? 1 : std::min(1.0, share),
                                                     c10::cuda::current_device());
}

std::function<void()> capture(const std::function<void()>& work) {
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  graph->capture_begin();
  try {
    work();
  } catch (...) {
    // A stream that is left capturing would fail every later case. The first error is the cause.
    try {
      graph->capture_end();
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
  graph->capture_end();
  return [graph] { graph->replay(); };
}

}  // namespace trainbench::cuda
