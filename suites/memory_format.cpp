// What do channels-last tensors and lower precision buy, and what does a mix cost?
// (libffcv/ffcv#64)
#include <fmt/format.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/images.hpp"
#include "suites/training.hpp"

namespace trainbench::memory_format_suite {

const Choice<at::MemoryFormat> input{"input", layouts()};
const Choice<at::MemoryFormat> weights{"weights", layouts()};
const Choice<Precision> precision{
    "precision", precisions(), {.at = {.smoke = {"fp32", "mixed"}, .quick = {"fp32", "mixed"}}}};
const auto execution = execution_axis(/*graphs_by_default=*/false);
const Choice<bool> autotune{"autotune",
                            {{"off", false}, {"on", true}},
                            {.at = {.smoke = {"off"}, .quick = {"off"}}, .process_wide = true}};
const Size batch{"batch", {.smoke = 2, .quick = 16, .nightly = 512, .full = 512}};
const Size narrowing{"narrowing", {.smoke = 8, .quick = 4, .nightly = 1, .full = 1}};

struct Parts {
  LayerPtr network;
  Recipe recipe;
  Feed feed;
};

Parts build(const Case& c) {
  if (c[autotune] && !c.device().is_cuda()) Case::skip("cuDNN's autotuning needs a CUDA GPU");
  const FastRecipeOptions options{.steps = c[schedule_steps],
                                  .peak_rate = fast_peak_rate(c[batch]),
                                  .precision = available(c[precision], c).type,
                                  .layout = c[weights]};
  const auto network = fast_cifar_net(images_for(c).classes, c[narrowing]);
  return {
      network, fast_cifar_recipe(network, c.device(), options),
      Feed(resident_batches(c, c[batch]), c.device(),
           [layout = c[input]](const at::Tensor& packed) { return normalised(packed, layout); })};
}

Workload prepare(const Case& c) {
  auto [network, recipe, feed] = build(c);
  auto workload = training(c, std::move(recipe), std::move(feed), c[batch]);
  workload.tf32 = c[precision].tf32;
  workload.autotune = c[autotune];
  return workload;
}

// A convolution runs channels-last if either its input or its weight is, so a case that merely
// runs proves nothing about which it was given.
CheckOutcome strides_are_as_named(const Case& c) {
  auto parts = build(c.with(batch[2]));
  if (!parts.feed.next().images.is_contiguous(c[input]))
    return {false, "the input is in another format"};
  for (const auto& weight : parts.network->named_parameters()) {
    if (weight->dim() == 4 && !weight->is_contiguous(c[weights])) {
      return {false, fmt::format("weight {} is in another format", weight.key())};
    }
  }
  return {true};
}

// The batch is the timed one, because cuDNN chooses its kernels by the shapes.
CheckOutcome matches_float64(const Case& c) {
  const auto network = [&] {
    at::manual_seed(0);
    return build(c).network;
  };
  return trains_as_in_float64(network, build(c).feed.next().images, c.prepare());
}

const Suite suite{{
    .name = "memory_format",
    .question = "What do channels-last and mixed precision buy, and what does a mixed layout cost?",
    .version = 2,
    .axes = {input, weights, precision, autotune, execution},
    .sizes = {batch, narrowing},
    .scales = {.smoke = {.note = "An eighth of the network's width, and batch 2, not 512."},
               .quick = {.note = "A quarter of the network's width, and batch 16, not 512."},
               .nightly = {.omit = {autotune["on"] & input["contiguous"],
                                    autotune["on"] & weights["contiguous"]}}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {{"input and weights have the named strides", strides_are_as_named},
               {"as it is timed, each layer trains as in float64", matches_float64},
               graph_matches_eager(batch[16])},
    .contrasts = {((input["channels_last"] & weights["contiguous"]) / input["contiguous"])
                      .reported("an epoch went from 3 to 30 minutes (hardware not given)", 10),
                  (input["contiguous"] & weights["channels_last"]) / weights["contiguous"],
                  (input["channels_last"] & weights["channels_last"]) /
                      (input["contiguous"] & weights["contiguous"]),
                  (input["channels_last"] & weights["channels_last"] & precision["mixed"]) /
                      precision["fp32"],
                  (input["channels_last"] & weights["channels_last"] & precision["tf32"]) /
                      precision["fp32"],
                  (input["channels_last"] & weights["channels_last"] & precision["bf16"]) /
                      precision["mixed"],
                  (input["channels_last"] & weights["channels_last"] & autotune["on"]) /
                      autotune["off"],
                  graph_cases() / eager_cases()},
}};

}  // namespace trainbench::memory_format_suite
