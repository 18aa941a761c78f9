// Do the vendor library (cuDNN, or oneDNN on a CPU) and LibTorch's plain kernels agree, and which
// is faster? The operators are those that cuDNN's first binding lacked. (soumith/cudnn.torch#98)
#include <set>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include "reference_models/training/phases.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench::backends_suite {

using at::Tensor;

constexpr std::int64_t channels = 32;

// From an input of batch x 32 x side x side, and a weight, to the output and any other results.
using Function = Tensors (*)(const Tensor& x, const Tensor& weight);

struct Operation {
  Shape weight;  // empty if it has none
  Function run;
  Function definition = run;  // in elementary operators, where that is short
};

Tensor volumes(const Tensor& x) { return x.unflatten(2, {2, -1}); }
Tensor classes(const Tensor& x) { return x.detach().flip(0).roll(1, 3).argmax(1); }
Tensor log_softmax_by_hand(const Tensor& x) { return x - x.logsumexp(1, true); }

Tensors batch_norm(const Tensor& x, const Tensor& weight) {
  const auto mean = at::zeros_like(weight);
  const auto variance = at::ones_like(weight);
  return {at::batch_norm(volumes(x), weight, at::zeros_like(weight), mean, variance, true, 0.1,
                         1e-5, true),
          mean, variance};
}

Tensors batch_norm_by_hand(const Tensor& x, const Tensor& weight) {
  const auto v = volumes(x);
  const std::array<std::int64_t, 4> others{0, 2, 3, 4};
  const auto [variance, mean] = at::var_mean(v, others, /*unbiased=*/false, /*keepdim=*/true);
  return {(v - mean) / (variance + 1e-5).sqrt() * weight.view_as(mean), 0.1 * mean.flatten(),
          0.9 + 0.1 * v.var(others, /*unbiased=*/true)};
}

const Choice<Operation> op{
    "op",
    {{"conv_no_bias",
      {{channels, channels, 3, 3},
       [](const Tensor& x, const Tensor& w) -> Tensors { return {at::conv2d(x, w, {}, 1, 1)}; }}},
     {"grouped_conv",
      {{channels, channels / 4, 3, 3},
       [](const Tensor& x, const Tensor& w) -> Tensors {
         return {at::conv2d(x, w, {}, 1, 1, 1, 4)};
       }}},
     {"padded_conv1d",
      {{channels, channels, 5},
       [](const Tensor& x, const Tensor& w) -> Tensors {
         return {at::conv1d(x.flatten(2), w, {}, 1, 2)};
       }}},
     {"batch_norm_5d", {{channels}, batch_norm, batch_norm_by_hand}},
     {"spatial_log_softmax",
      {{},
       [](const Tensor& x, const Tensor&) -> Tensors { return {x.log_softmax(1)}; },
       [](const Tensor& x, const Tensor&) -> Tensors { return {log_softmax_by_hand(x)}; }}},
     {"spatial_cross_entropy",
      {{},
       [](const Tensor& x, const Tensor& labels) -> Tensors {
         return {at::cross_entropy_loss(x, labels)};
       },
       [](const Tensor& x, const Tensor& labels) -> Tensors {
         return {-log_softmax_by_hand(x).gather(1, labels.unsqueeze(1)).mean()};
       }}},
     {"clipped_relu",
      {{},
       [](const Tensor& x, const Tensor&) -> Tensors { return {at::relu6(x)}; },
       [](const Tensor& x, const Tensor&) -> Tensors {
         return {at::where(x > 6, 6, at::where(x > 0, x, 0))};
       }}}}};
const Choice<bool> backend{"backend", {{"vendor", true}, {"plain", false}}};
const Size batch{"batch", {.smoke = 2, .quick = 8, .nightly = 128, .full = 256}};
const Size side{"side", {.smoke = 8, .quick = 32, .nightly = 64, .full = 64}};

class VendorLibraries {
 public:
  explicit VendorLibraries(bool enabled) { set(enabled); }
  VendorLibraries(const VendorLibraries&) = delete;
  VendorLibraries& operator=(const VendorLibraries&) = delete;
  ~VendorLibraries() { set(true); }

 private:
  static void set(bool enabled) {
    at::globalContext().setUserEnabledCuDNN(enabled);
    at::globalContext().setUserEnabledMkldnn(enabled);
    at::globalContext().setUserEnabledNNPACK(enabled);
  }
};

// The function's results, then the gradients of its input and its weight.
std::function<Tensors()> forward_and_backward(const Case& c, Function function, bool vendor,
                                              const at::TensorOptions& options) {
  at::manual_seed(0);
  const auto values = 4 * at::randn({c[batch], channels, c[side], c[side]}) + 1;
  const auto x = values.to(options).requires_grad_();
  Tensors leaves{x};
  // An operation with no weight gets a class for each position in its place.
  const auto second =
      c[op].weight.empty()
          ? classes(values).to(options.device())
          : leaves.emplace_back(at::randn(c[op].weight).to(options).requires_grad_());
  const auto output_gradient = at::randn(function(x, second)[0].sizes()).to(options);
  return [=] {
    const VendorLibraries libraries(vendor);
    auto results = in_phase("forward", [&] { return function(x, second); });
    const auto gradients = in_phase(
        "backward", [&] { return torch::autograd::grad({results[0]}, leaves, {output_gradient}); });
    results.insert(results.end(), gradients.begin(), gradients.end());
    return results;
  };
}

// Every operator that the function reaches, at any depth.
std::set<std::string> kernels_of(const std::function<Tensors()>& function) {
  static std::set<std::string> names;
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(
      [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
        names.insert(call.name());
        return nullptr;
      }));
  function();
  at::removeCallback(handle);
  return std::exchange(names, {});
}

Workload prepare(const Case& c) {
  const auto with = [&](bool vendor) {
    return forward_and_backward(c, c[op].run, vendor, c.device());
  };
  const bool same = kernels_of(with(true)) == kernels_of(with(false));
  return {.step = with(c[backend]),
          .images = c[batch],
          .note = same ? "both backends took the same kernel" : "",
          .tf32 = Tf32::off};  // or only the vendor's convolutions would use it
}

CheckOutcome matches_float64(const Case& whole) {
  const auto c = whole.with(batch[2]);
  const auto actual = forward_and_backward(c, c[op].run, c[backend], c.device())();
  return close_to(actual, forward_and_backward(c, c[op].definition, false, at::kDouble)(), 1e-4);
}

const Suite suite{{
    .name = "backends",
    .question = "Do the vendor library and the plain kernels agree, and which is faster?",
    .timed = "one layer",
    .axes = {op, backend},
    .sizes = {batch, side},
    .prepare = prepare,
    .checks = {{"results and gradients match float64 on the CPU", matches_float64}},
    .contrasts = {backend["plain"] / backend["vendor"]},
}};

}  // namespace trainbench::backends_suite
