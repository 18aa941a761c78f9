#include "runners/suite/worker/device.hpp"

#include <malloc.h>

#include <cstdlib>

#include <ATen/ATen.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <torch/version.h>

#include "runners/suite/cuda/cuda.hpp"
#include "runners/suite/graph.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench {
namespace {

// glibc moves its trim and mmap thresholds according to what was freed so far. That alone moves a
// convolution's time by a third, and makes a case depend on the cases that shared its process.
std::string fix_malloc_thresholds() {
  for (const char* name : {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES"}) {
    if (std::getenv(name) != nullptr) return "set by the environment";
  }
  constexpr int mmap_threshold = 32 << 20;  // glibc accepts no more.
  constexpr int trim_threshold = 1 << 30;
  const bool set = mallopt(M_MMAP_THRESHOLD, mmap_threshold) == 1 &&
                   mallopt(M_TRIM_THRESHOLD, trim_threshold) == 1;
  return set ? "mmap above 32 MiB, trim above 1 GiB" : "default";
}

const std::string& malloc_settings() {
  static const auto settings = fix_malloc_thresholds();
  return settings;
}

c10::Device parse_device(const std::string& name) {
  const auto accelerator = at::accelerator::getAccelerator();
  if (name == "auto")
    return accelerator && at::accelerator::deviceCount() > 0 ? *accelerator : c10::kCPU;
  try {
    const c10::Device device(name);
    // c10 keeps an index in 8 bits, and cuda:256 must not become cuda:0.
    if (device.str() == name &&
        (name == "cpu" || device.is_cuda() || device.type() == accelerator)) {
      return device;
    }
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): refused below
  }
  throw InputError("--device takes auto, cpu, cuda or cuda:N; got '{}'", name);
}

}  // namespace

c10::Device open_device(const Setup& setup) {
  malloc_settings();
  if (setup.threads > 0) at::set_num_threads(static_cast<int>(setup.threads));
  auto device = parse_device(setup.device);
  if (device.is_cpu()) return device;
  if (device.is_cuda() && !cuda::built()) {
    throw InputError(
        "--device {} needs a GPU and a CUDA build, and this worker is built for the "
        "CPU. Use --device cpu, or check that nvidia-smi finds the card and run "
        "./bench again",
        setup.device);
  }
  const int count =
      device.type() == at::accelerator::getAccelerator() ? at::accelerator::deviceCount() : 0;
  if (!device.has_index()) device.set_index(0);
  if (device.index() >= count) {
    throw InputError(
        "--device {} asks for GPU number {} and CUDA finds {}. Check nvidia-smi and "
        "CUDA_VISIBLE_DEVICES, or use --device cpu",
        setup.device, static_cast<int>(device.index()),
        count == 0 ? "none" : std::to_string(count));
  }
  at::accelerator::setDeviceIndex(device.index());
  // The first allocation creates the context and the allocator, which no case should pay for.
  std::ignore = at::empty({1}, at::TensorOptions(device));
  if (device.is_cuda()) {
    cuda::mark_phases();
    graph_backends()[device.type()] = cuda::capture;
    // cuBLAS takes a workspace for each thread, autograd's included, on its first matmul there.
    const auto matrix = at::ones({16, 16}, at::TensorOptions(device)).requires_grad_();
    at::linear(matrix, matrix, matrix[0]).sum().backward();
  }
  return device;
}

Handshake describe_device(c10::Device device) {
  Handshake handshake{.environment = {.device = device.str(),
                                      .worker = "libtorch",
                                      .libtorch = TORCH_VERSION,
                                      .threads = at::get_num_threads(),
                                      .details = {{"build", TRAINBENCH_BUILD_TYPE},
                                                  {"compiler", __VERSION__},
                                                  {"cpu_kernels", at::get_cpu_capability()},
                                                  {"malloc", malloc_settings()}}}};
  if (device.is_cuda()) {
    auto properties = cuda::properties(device.index());
    handshake.gpu_uuid = properties.uuid;
    auto& details = handshake.environment.details;
    details.merge(properties.details);
    details["tf32"] = "convolutions on, matrix products off, unless a case sets them";
    details["autotune"] = "off, unless a case sets it";
  }
  return handshake;
}

void synchronise(c10::Device device) {
  if (!device.is_cpu()) at::accelerator::synchronizeDevice(device.index());
}

double memory_fill(c10::Device device) {
  if (device.is_cpu()) return 0;
  try {
    const auto [free, total] = at::accelerator::getMemoryInfo(device.index());
    return 1 - static_cast<double>(free) / static_cast<double>(total);
  } catch (const c10::Error&) {
    return 0;
  }
}

void set_switches(const Workload& workload) {
  auto& context = at::globalContext();
  context.setAllowTF32CuDNN(workload.tf32 != Tf32::off);
  context.setAllowTF32CuBLAS(workload.tf32 == Tf32::on);
  context.setBenchmarkCuDNN(workload.autotune);
  context.setDeterministicCuDNN(false);
  static std::int64_t limit = 0;
  if (std::exchange(limit, workload.memory_limit_bytes) != workload.memory_limit_bytes)
    cuda::limit_memory(limit);
}

void set_switches_for_checks() {
  set_switches({.tf32 = Tf32::off});
  at::globalContext().setDeterministicCuDNN(true);
}

Tensors as_timed(const Workload& workload, const std::function<Tensors()>& run) {
  set_switches(workload);
  auto results = run();
  set_switches_for_checks();
  return results;
}

void release_memory(c10::Device device) {
  if (!device.is_cpu()) at::accelerator::emptyCache();
  malloc_trim(0);
}

}  // namespace trainbench
