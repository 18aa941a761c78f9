#include "suites/training.hpp"

#include <fmt/format.h>
#include <torch/types.h>

#include "suites/images.hpp"

namespace trainbench {
namespace {

using at::Tensor;

Tensor forward_in(at::ScalarType precision, Layer& layer, const Tensor& input) {
  const Autocast autocast(input.device(), precision);
  return layer.forward(input);
}

Tensors results_of_layer(ConvNorm& layer, at::ScalarType precision, const Tensor& like) {
  at::manual_seed(0);
  const auto statistics = learnt_by(layer).back();
  const auto input = at::randn(layer.input_shape())
                         .to(like.options(), false, true, like.suggest_memory_format())
                         .requires_grad_();
  const auto output = forward_in(precision, layer, input);
  output.backward(at::randn(output.sizes()).to(output.options()));
  auto results = gradients_of(layer.parameters());
  results.insert(results.end(),
                 {output.detach(), input.grad(), learnt_by(layer).back() - statistics});
  return results;
}

Tensors results_in_training(Layer& network, at::ScalarType precision, const Tensor& images) {
  Tensors results{forward_in(precision, network, images).detach()};
  for (const auto& module : network.modules(/*include_self=*/false)) {
    if (auto* layer = module->as<ConvNorm>())
      std::ranges::copy(results_of_layer(*layer, precision, images), std::back_inserter(results));
  }
  return results;
}

}  // namespace

Workload training(const Case& c, Recipe recipe, Feed feed, std::int64_t images) {
  const auto trainer = std::make_shared<Trainer>(std::move(recipe), std::move(feed));
  const auto step = executed(c, [=] { return Tensors{trainer->step()}; });
  return {.step = step,
          .images = images,
          .parameters = parameter_count(*trainer->recipe().model),
          .precision = trainer->recipe().precision,
          .graphed = c.is(graph_cases()),
          .weights = [=] { return learnt_by(*trainer->recipe().model); },
          .result = step};
}

Loader resident_batches(const Case& c, std::int64_t size, int side, std::int64_t count) {
  if (count == 0) count = c[distinct_batches];
  const auto images = first(images_for(c).train, count * size);
  const Batching batching{.size = size, .side = side};
  if (c.is(graph_cases())) return gathered(plan_of(images, batching, count), c.device());
  return preloaded(batches_of(images, batching), count, c.device());
}

Tensors learnt_by(const torch::nn::Module& model) {
  Tensors learnt;
  for (auto tensors : {model.parameters(), model.buffers()}) {
    std::erase_if(tensors, [](const Tensor& tensor) { return tensor.dim() == 0; });
    for (auto& tensor : tensors) tensor = tensor.detach().flatten();
    if (!tensors.empty()) learnt.push_back(at::cat(tensors));
  }
  return learnt;
}

Check loss_falls(const Pattern& smaller) {
  return {"training lowers the loss", [=](const Case& c) -> CheckOutcome {
            constexpr int steps = 8;
            const auto workload = c.with(smaller & schedule_steps[steps]).prepare();
            // It is read from the very start: a loss that has exploded has a long way to fall.
            const auto before = workload.result()[0].item<double>();
            for (int i = 1; i < steps; ++i) workload.step();
            const auto after = workload.result()[0].item<double>();
            return {after < before - 0.02 * std::abs(before),
                    fmt::format("{:.6g}, and {:.6g} after {} steps", before, after, steps)};
          }};
}

CheckOutcome trains_as_in_float64(const std::function<LayerPtr()>& make, const Tensor& images,
                                  const Workload& timed) {
  const auto exact = make();
  exact->to(at::kDouble);
  auto expected = results_in_training(*exact, at::kFloat, images.to(at::kDouble).contiguous());
  auto actual =
      as_timed(timed, [&] { return results_in_training(*make(), timed.precision, images); });
  const double tolerance = tolerance_of({timed.precision, timed.tf32});
  // The output has the rounding of every layer in it.
  if (auto outcome = close_to({actual.front()}, {expected.front()}, 4 * tolerance); !outcome.passed)
    return outcome;
  actual.erase(actual.begin());
  expected.erase(expected.begin());
  return close_to(actual, expected, tolerance);
}

}  // namespace trainbench
