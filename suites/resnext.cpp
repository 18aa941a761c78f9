// What do grouped convolutions cost in a whole network? (soumith/cudnn.torch#98)
#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/grouped.hpp"
#include "suites/images.hpp"
#include "suites/training.hpp"

namespace trainbench::resnext_suite {

const std::vector<std::string> fifty_layers{"resnet50", "resnext50_32x4d", "resnext50_64x4d"};
const std::vector<std::string> reported_models{"resnet101", "resnext101_32x4d", "resnext101_64x4d"};
constexpr std::array<std::int64_t, 4> deep{3, 4, 23, 3};

const Choice<ResNeXtOptions> model{
    "model",
    {{"resnet50", {}},
     {"resnext50_32x4d", {.groups = 32, .inner_width = 128}},
     {"resnext50_64x4d", {.groups = 64, .inner_width = 256}},
     {"resnet101", {.blocks = deep}},
     {"resnext101_32x4d", {.blocks = deep, .groups = 32, .inner_width = 128}},
     {"resnext101_64x4d", {.blocks = deep, .groups = 64, .inner_width = 256}}},
    {.at = {.smoke = {"resnet50", "resnext50_32x4d"},
            .quick = fifty_layers,
            .nightly = reported_models}}};
const Choice<Convolve> impl{"impl",
                            grouped_implementations(),
                            {.at = {.smoke = {"native", "loop"},
                                    .quick = {"native", "loop"},
                                    .nightly = {"native", "loop", "cudnn_loop"},
                                    .full = {"native", "loop", "cudnn_loop"}}}};
const auto execution = execution_axis(/*graphs_by_default=*/false);
const Size batch{"batch", {.smoke = 2, .quick = 2, .nightly = 32, .full = 32}};
const Size side{"side", {.smoke = 32, .quick = 64, .nightly = 224, .full = 224}};
const Size most_blocks{"most_blocks", {.smoke = 1, .quick = 23, .nightly = 23, .full = 23}};
const Size narrowing{"narrowing", {.smoke = 4, .quick = 1, .nightly = 1, .full = 1}};

// Returns the output, and all the gradients as one tensor. It runs in evaluation mode, because
// batch statistics over a few images turn rounding into large differences.
Tensors output_and_gradients(Layer& network, const at::Tensor& input) {
  network.eval();
  const auto output = network.forward(input);
  output.backward(at::randn(output.sizes()).to(output.device()));
  auto gradients = gradients_of(network.parameters());
  for (auto& gradient : gradients) gradient = gradient.flatten();
  return {output, at::cat(gradients)};
}

Workload prepare(const Case& c) {
  auto options = c[model];
  options.convolve = available(c[impl], c);
  options.narrowing = c[narrowing];
  options.classes = std::max(options.classes, images_for(c).classes);
  for (auto& blocks : options.blocks) blocks = std::min(blocks, c[most_blocks]);
  const auto network = resnext(options);
  const auto loader = resident_batches(c, c[batch], static_cast<int>(c[side]));
  auto workload = training(c, one_cycle_recipe(network, c.device(), c[schedule_steps]),
                           Feed(loader, c.device()), c[batch]);
  workload.result = [=] { return output_and_gradients(*network, normalised(loader().images)); };
  return workload;
}

// With one group there is nothing to loop over.
const std::vector plain_loops{model["resnet50"] & impl["loop"], model["resnet101"] & impl["loop"],
                              model["resnet50"] & impl["cudnn_loop"],
                              model["resnet101"] & impl["cudnn_loop"]};
const Pattern native = impl["native"];

const Suite suite{{
    .name = "resnext",
    .question = "What do grouped convolutions cost in a whole network?",
    .version = 2,
    .axes = {model, impl, execution},
    .sizes = {batch, side, most_blocks, narrowing},
    .scales =
        {.smoke = {.note = "One block a stage at a quarter of the width, on 2 images of 32 pixels.",
                   .omit = plain_loops},
         .quick = {.note = "50 layers, not 101, on 2 images of 64 pixels, not 32 of 224.",
                   .omit = plain_loops},
         .nightly = {.omit = plain_loops},
         .full = {.omit = plain_loops}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {same_result_across(impl["native"], impl["loop"], 1e-2, batch[2] & most_blocks[1]),
               graph_matches_eager(batch[2] & most_blocks[1])},
    // The report's ResNeXt had cudnn_loop, and 101 layers.
    .contrasts = {impl["loop"] / native, impl["cudnn_loop"] / native,
                  ((model["resnext101_32x4d"] & impl["cudnn_loop"]) / (model["resnet101"] & native))
                      .reported("8 M40s", 0.95 / 0.70),
                  ((model["resnext101_64x4d"] & impl["cudnn_loop"]) / (model["resnet101"] & native))
                      .reported("8 M40s", 1.7 / 0.70),
                  (model["resnext50_32x4d"] & impl["loop"]) / (model["resnet50"] & native),
                  (model["resnext50_64x4d"] & impl["loop"]) / (model["resnet50"] & native),
                  graph_cases() / eager_cases()},
}};

}  // namespace trainbench::resnext_suite
