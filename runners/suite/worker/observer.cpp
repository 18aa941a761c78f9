#include "runners/suite/worker/observer.hpp"

#include <algorithm>
#include <mutex>

#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>

#include "runners/suite/direct_call.hpp"
#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/flops.hpp"
#include "runners/suite/worker/tally.hpp"
#include "runners/system/files/digest.hpp"

namespace trainbench {
namespace {

using Names = std::initializer_list<std::string_view>;

bool among(std::string_view name, Names names) { return std::ranges::count(names, name) > 0; }

class ScopedCallback {
 public:
  explicit ScopedCallback(const at::RecordFunctionCallback& callback)
      : handle_(at::addThreadLocalCallback(callback)) {}
  ScopedCallback(const ScopedCallback&) = delete;
  ScopedCallback& operator=(const ScopedCallback&) = delete;
  ~ScopedCallback() { at::removeCallback(handle_); }

 private:
  at::CallbackHandle handle_;
};

// Callbacks are plain function pointers, so what they share has to be reachable from a global.
struct Watch {
  c10::Device device;
  MemoryMeter& memory;
  std::mutex mutex;
  OperatorTotals tally;
  std::string phase;  // Autograd's threads work inside the outermost open phase.
  DeviceWork copies;
};
Watch* watch = nullptr;

struct Frame : at::ObserverContext {
  enum class Kind { phase, outermost, nested } kind = Kind::nested;
  bool counts_flops = false;
  bool is_copy = false;
  std::int64_t allocated_before = 0;
  Clock::time_point start;
};

// The outermost operator that this thread is in.
struct OpenCall {
  bool open = false;
  bool in_arithmetic = false;
  bool in_copy = false;
  Operator call;
};
thread_local OpenCall current;

void describe_inputs(const at::RecordFunction& function, Operator& call) {
  for (const auto& input : function.inputs()) {
    if (!input.isTensor()) continue;
    const auto& tensor = input.toTensor();
    if (!tensor.defined() || tensor.is_nested() || tensor.layout() != at::kStrided) continue;
    call.shapes.push_back(tensor.sizes().vec());
    if (call.type.empty() && tensor.is_floating_point())
      call.type = c10::getDtypeNames(tensor.scalar_type()).first;
    if (tensor.is_contiguous()) continue;
    call.strides.resize(call.shapes.size());
    call.strides.back() = tensor.strides().vec();
  }
}

// The inputs are destination, source and non_blocking.
void count_transfer(c10::ArrayRef<const c10::IValue> inputs) {
  const auto& to = inputs[0].toTensor();
  const auto& from = inputs[1].toTensor();
  if (to.is_cpu() == from.is_cpu()) return;
  const std::scoped_lock lock(watch->mutex);
  (to.is_cpu() ? watch->copies.bytes_to_host : watch->copies.bytes_to_device) +=
      static_cast<double>(to.nbytes());
  if (to.is_cpu() && !inputs[2].toBool()) current.call.host_reads = 1;
}

std::unique_ptr<Frame> enter_scope(std::string_view name) {
  const std::scoped_lock lock(watch->mutex);
  if (!watch->phase.empty() ||
      !among(name, {"data", "transfer", "forward", "backward", "optimizer", "evaluation"})) {
    return nullptr;
  }
  watch->phase = name;
  auto frame = std::make_unique<Frame>();
  frame->kind = Frame::Kind::phase;
  frame->start = Clock::now();
  return frame;
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  if (function.scope() == at::RecordScope::USER_SCOPE) return enter_scope(name);
  if (!name.starts_with("aten::") && !name.starts_with(direct_call_prefix)) return nullptr;
  auto frame = std::make_unique<Frame>();
  if (!current.open) {
    frame->kind = Frame::Kind::outermost;
    frame->allocated_before = watch->memory.allocated();
    const bool reads = among(name, {"aten::item", "aten::_local_scalar_dense", "aten::is_nonzero",
                                    "aten::equal", "aten::nonzero"});
    current = {.open = true,
               .call = {.name = std::string(name),
                        .grad = c10::GradMode::is_enabled(),
                        .host_reads = reads ? 1.0 : 0.0}};
    describe_inputs(function, current.call);
  }
  if (!current.in_arithmetic) {
    if (const auto flops = flops_of(name, function.inputs())) {
      current.call.flops += *flops;
      if (is_recurrent_layer(name)) {
        const std::scoped_lock lock(watch->mutex);
        watch->tally.add_fused_flops(*flops);
      }
      frame->counts_flops = current.in_arithmetic = true;
    }
  }
  if (name == "aten::copy_" && !current.in_copy) {
    frame->is_copy = current.in_copy = true;
    if (among(current.call.name, {"aten::to", "aten::_to_copy", "aten::copy_"})) {
      count_transfer(function.inputs());
    }
  }
  frame->start = Clock::now();
  return frame;
}

void leave(const at::RecordFunction& function, at::ObserverContext* context) {
  if (context == nullptr) return;
  const auto& frame = *static_cast<Frame*>(context);
  // A phase's work has to end inside it. An operator's time on a device comes from the trace.
  if (frame.kind == Frame::Kind::phase) synchronise(watch->device);
  const auto end = Clock::now();
  const double seconds = Seconds(end - frame.start).count();
  if (frame.counts_flops) current.in_arithmetic = false;
  if (frame.is_copy) {
    current.in_copy = false;
    current.call.copy_seconds += seconds;
  }
  if (frame.kind == Frame::Kind::nested) return;

  const std::scoped_lock lock(watch->mutex);
  if (frame.kind == Frame::Kind::phase) {
    watch->tally.add_phase(std::exchange(watch->phase, {}), frame.start, end);
    return;
  }
  auto& call = current.call;
  call.phase = watch->phase.empty() ? "other" : watch->phase;
  call.seconds = seconds;
  call.bytes = static_cast<double>(watch->memory.allocated() - frame.allocated_before);
  if (const auto& outputs = function.outputs(); !outputs.empty() && outputs[0].isTensor()) {
    const auto& output = outputs[0].toTensor();
    if (output.defined() && !output.is_nested()) call.output = output.sizes().vec();
  }
  watch->tally.add_call(std::move(call), frame.start);
  current.open = false;
}

std::vector<std::string> batch_hashes;

std::unique_ptr<at::ObserverContext> hash_if_batch(const at::RecordFunction& scope) {
  if (scope.name() != std::string_view("batch") || scope.inputs().empty()) return nullptr;
  const auto batch = scope.inputs()[0].toTensor().cpu().contiguous();
  batch_hashes.push_back(
      digest({static_cast<const char*>(batch.const_data_ptr()), batch.nbytes()}));
  return nullptr;
}

}  // namespace

Observed observe(const std::function<void()>& step, std::int64_t steps, c10::Device device,
                 MemoryMeter& memory) {
  synchronise(device);
  memory.reset_peak();
  const auto allocated_before = memory.allocated();
  Watch state{.device = device, .memory = memory};
  watch = &state;
  {
    const ScopedCallback callback(
        at::RecordFunctionCallback(enter, leave)
            .needsInputs(true)
            .needsOutputs(true)
            .scopes({at::RecordScope::FUNCTION, at::RecordScope::USER_SCOPE}));
    for (std::int64_t i = 0; i < steps; ++i) {
      step();
      synchronise(device);  // Some work may have been launched outside any operator.
    }
  }
  watch = nullptr;
  auto [work, profile] = std::move(state.tally).finish(steps);
  const auto count = static_cast<double>(steps);
  work.allocated_bytes = static_cast<double>(memory.allocated() - allocated_before) / count;
  work.peak_bytes = static_cast<double>(memory.peak());
  if (!device.is_cpu()) {
    profile.device = {.bytes_to_device = state.copies.bytes_to_device / count,
                      .bytes_to_host = state.copies.bytes_to_host / count};
  }
  return {work, std::move(profile)};
}

std::vector<std::string> hash_batches(const std::function<void()>& step, std::int64_t steps) {
  batch_hashes.clear();
  const ScopedCallback callback(at::RecordFunctionCallback(hash_if_batch)
                                    .needsInputs(true)
                                    .scopes({at::RecordScope::USER_SCOPE}));
  for (std::int64_t i = 0; i < steps; ++i) step();
  return batch_hashes;
}

}  // namespace trainbench
