// A capture keeps a real graph's rules. Its kernels do not run until it is replayed. A replay then
// uses the scalars and the addresses that they were captured with.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include "runners/suite/graph.hpp"
#include "tests/suite/simulator/simulator.hpp"

namespace trainbench::simulator {
namespace {

using Kernels = std::vector<std::function<void()>>;
Kernels* recording = nullptr;

// The kernels have to run here, to give their results' shapes. Whatever they did is then undone.
std::function<void()> capture(const std::function<void()>& work) {
  TORCH_CHECK(at::accelerator::getCurrentStream(0).id() != 0,
              "graphs must be captured on a non-default stream");
  auto generator = at::detail::getDefaultCPUGenerator();
  const auto random_state = generator.get_state();
  const auto restore_memory = save_memory();
  Kernels kernels;
  {
    recording = &kernels;
    behaviour().captures_a_graph = true;
    const auto end = c10::make_scope_exit([] {
      recording = nullptr;
      behaviour().captures_a_graph = false;
    });
    work();
  }
  TORCH_CHECK(!std::exchange(behaviour().capture_is_spoilt, false), "the capture was invalidated");
  restore_memory();
  generator.set_state(random_state);
  return [kernels = std::move(kernels)] {
    const at::DisableRecordFunctionGuard unobserved;
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    for (const auto& kernel : kernels) kernel();
  };
}

[[maybe_unused]] const bool has_graphs = graph_backends().emplace(type, capture).second;

}  // namespace

bool is_recording() { return recording != nullptr; }

void record(std::function<void()> kernel) {
  TORCH_CHECK(at::accelerator::getCurrentStream(0).id() != 0,
              "operation would make the legacy stream depend on a capturing stream");
  recording->push_back(std::move(kernel));
}

at::Tensor as_captured(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.unsafeGetTensorImpl()->is_wrapped_number()) return tensor;
  if (tensor.is_cpu() && tensor.dim() == 0) return tensor.clone();
  auto same = at::detail::make_tensor<c10::TensorImpl>(c10::Storage(tensor.storage()),
                                                       tensor.key_set(), tensor.dtype());
  same.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return same;
}

}  // namespace trainbench::simulator
