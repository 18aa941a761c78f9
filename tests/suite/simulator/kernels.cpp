#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/autocast_mode.h>
#include <ATen/native/CPUFallback.h>
#include <torch/library.h>

#include "tests/suite/simulator/simulator.hpp"

namespace trainbench::simulator {
namespace {

using at::IntArrayRef;
using at::Tensor;
template <typename T>
using Maybe = std::optional<T>;

constexpr c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);

// While this is set, copies between the devices are the fallback's own and not the program's.
thread_local bool in_kernel = false;

struct Kernel {
  Kernel() : nested(std::exchange(in_kernel, true)) {
    if (!nested) begin_kernel();
  }
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() { in_kernel = nested; }
  bool nested;
};

// The same bytes as a CPU tensor.
Tensor host_view(const Tensor& tensor) {
  if (!tensor.defined() || tensor.is_cpu()) return tensor;
  return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(),
                       tensor.options().device(at::kCPU));
}

// As on CUDA, only a tensor with no dimensions may stay on the CPU.
void refuse_if_on_cpu(const Tensor& tensor) {
  TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0,
              "Expected all tensors to be on the same device, but found at least two devices, "
              "sim:0 and cpu!");
}

Tensor operand(const Maybe<Tensor>& tensor) {
  refuse_if_on_cpu(tensor.value_or(Tensor()));
  return host_view(tensor.value_or(Tensor()));
}

Tensor on_device(const Tensor& tensor) {
  return tensor.defined() ? tensor.to(c10::Device(type, 0)) : tensor;
}

std::tuple<Tensor, Tensor, Tensor> on_device(const std::tuple<Tensor, Tensor, Tensor>& three) {
  return {on_device(std::get<0>(three)), on_device(std::get<1>(three)),
          on_device(std::get<2>(three))};
}

Tensor make_empty(IntArrayRef size, Maybe<at::ScalarType> dtype, Maybe<at::Layout>,
                  Maybe<at::Device>, Maybe<bool>, Maybe<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, allocator(), keys, c10::dtype_or_default(dtype), format);
}

Tensor make_empty_strided(IntArrayRef size, IntArrayRef stride, Maybe<at::ScalarType> dtype,
                          Maybe<at::Layout>, Maybe<at::Device>, Maybe<bool>) {
  return at::detail::empty_strided_generic(size, stride, allocator(), keys,
                                           c10::dtype_or_default(dtype));
}

Tensor copy_from(const Tensor& from, const Tensor& to, bool non_blocking) {
  const auto copy = [source = from.variable_data(), target = to.variable_data()] {
    const at::DisableRecordFunctionGuard unobserved;
    host_view(target).copy_(host_view(source));
  };
  if (!in_kernel && is_recording()) {
    record([source = as_captured(from), target = as_captured(to)] {
      begin_kernel();
      host_view(target).copy_(host_view(source));
    });
  }
  if (!in_kernel && from.is_cpu() && non_blocking) {
    is_recording() ? copy() : defer(copy);
    return to;
  }
  if (!in_kernel && (from.is_cpu() || to.is_cpu())) {
    copy_and_wait(from.is_cpu() ? "Memcpy HtoD" : "Memcpy DtoH");
  } else if (!in_kernel) {
    begin_kernel();
  }
  copy();
  return to;
}

Tensor copy_from_and_resize(const Tensor& from, const Tensor& to) {
  if (to.sizes() != from.sizes()) at::native::resize_(to, from.sizes(), std::nullopt);
  return copy_from(from, to, false);
}

Tensor convolve(const Tensor& input, const Tensor& weight, const Maybe<Tensor>& bias,
                IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, bool transposed,
                IntArrayRef extra, std::int64_t groups) {
  const Kernel kernel;
  return on_device(at::convolution(operand(input), operand(weight), operand(bias), stride, padding,
                                   dilation, transposed, extra, groups));
}

std::tuple<Tensor, Tensor, Tensor> convolve_backward(const Tensor& gradient, const Tensor& input,
                                                     const Tensor& weight, IntArrayRef stride,
                                                     IntArrayRef padding, IntArrayRef dilation,
                                                     bool transposed, IntArrayRef extra,
                                                     std::int64_t groups,
                                                     std::array<bool, 3> wanted) {
  const Kernel kernel;
  return on_device(at::convolution_backward(operand(gradient), operand(input), operand(weight),
                                            gradient.sizes().slice(1, 1), stride, padding, dilation,
                                            transposed, extra, groups, wanted));
}

// Its schema does not say that it changes the running statistics, so the fallback would lose them.
std::tuple<Tensor, Tensor, Tensor> normalise(const Tensor& input, const Maybe<Tensor>& weight,
                                             const Maybe<Tensor>& bias, const Maybe<Tensor>& mean,
                                             const Maybe<Tensor>& variance, bool training,
                                             double momentum, double epsilon) {
  const Kernel kernel;
  return on_device(at::native_batch_norm(operand(input), operand(weight), operand(bias),
                                         operand(mean), operand(variance), training, momentum,
                                         epsilon));
}

void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  for (const auto& argument : torch::jit::last(stack, op.schema().arguments().size())) {
    if (argument.isTensor()) refuse_if_on_cpu(argument.toTensor());
    if (argument.isTensorList()) std::ranges::for_each(argument.toTensorVector(), refuse_if_on_cpu);
  }
  {
    const Kernel kernel;
    at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
  }
  const auto& name = op.schema().name();
  if (name == "aten::_local_scalar_dense" || name == "aten::equal" || name == "aten::nonzero")
    wait_for_stream();
}

using Boxed = void(const c10::OperatorHandle&, torch::jit::Stack*);

template <auto* kernel>
void boxed(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  static const auto function = c10::KernelFunction::makeFromUnboxedRuntimeFunction(kernel);
  function.callBoxed(op, keys, stack);
}

torch::jit::Stack all_as_captured(c10::ArrayRef<c10::IValue> values) {
  auto captured = values.vec();
  for (auto& value : captured) {
    if (value.isTensor()) value = as_captured(value.toTensor());
    if (!value.isTensorList()) continue;
    auto tensors = value.toTensorVector();
    std::ranges::transform(tensors, tensors.begin(), as_captured);
    value = tensors;
  }
  return captured;
}

template <Boxed* kernel>
void run_and_record(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  if (in_kernel || !is_recording()) return kernel(op, stack);
  const auto given = torch::jit::last(stack, op.schema().arguments().size()).vec();
  kernel(op, stack);
  record([op, arguments = all_as_captured(given),
          results = all_as_captured(torch::jit::last(stack, op.schema().returns().size()))] {
    auto again = arguments;
    kernel(op, &again);
    const auto tensors = [](const c10::IValue& value) {
      return value.isTensor() ? std::vector{value.toTensor()} : value.toTensorVector();
    };
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto from = tensors(again[i]);
      const auto to = tensors(results[i]);
      for (std::size_t j = 0; j < to.size(); ++j) {
        if (to[j].defined() && !to[j].is_alias_of(from[j]))
          host_view(to[j]).copy_(host_view(from[j]));
      }
    }
  });
}

template <Boxed* kernel>
torch::CppFunction recorded() {
  return torch::CppFunction::makeFromBoxedFunction<run_and_record<kernel>>();
}

bool can_share_data(const Tensor&, const Tensor&) { return true; }

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("empty.memory_format", make_empty);
  m.impl("empty_strided", make_empty_strided);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
  m.impl("view", at::native::view);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  m.impl("resize_", at::native::resize_);
  m.impl("_copy_from", copy_from);
  m.impl("_copy_from_and_resize", copy_from_and_resize);
  m.impl("convolution_overrideable", recorded<boxed<convolve>>());
  m.impl("convolution_backward_overrideable", recorded<boxed<convolve_backward>>());
  m.impl("native_batch_norm", recorded<boxed<normalise>>());
  m.impl("_has_compatible_shallow_copy_type", can_share_data);  // or Module::to throws
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, m) {
  m.impl("_has_compatible_shallow_copy_type", can_share_data);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) { m.fallback(recorded<run_on_cpu>()); }

TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, m) { m.fallback(torch::CppFunction::makeFallthrough()); }

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, m) {
  KERNEL_PRIVATEUSEONE(conv2d, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(addmm, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(matmul, lower_precision_fp)
  KERNEL_PRIVATEUSEONE(cross_entropy_loss, fp32)
}

}  // namespace trainbench::simulator
