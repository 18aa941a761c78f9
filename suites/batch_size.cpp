// How does a step's time grow with the batch, and where does memory run out?
// (slimgroup/InvertibleNetworks.jl#72, FluxML/FastAI.jl#187)
#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/images.hpp"
#include "suites/training.hpp"

namespace trainbench::batch_size_suite {

const Axis batch{"batch",
                 {.smoke = {2, 4},
                  .quick = {4, 16, 64},
                  .nightly = {16, 64, 256, 1024},
                  .full = {16, 32, 64, 128, 256, 512, 1024}}};
const Size glow_depth{"glow_depth", {.smoke = 1, .quick = 2, .nightly = 8, .full = 32}};
const Size narrowing{"resnet9_narrowing", {.smoke = 8, .quick = 2, .nightly = 1, .full = 1}};
const Size side{"vqvae_side", {.smoke = 16, .quick = 32, .nightly = 128, .full = 256}};

Workload glow(const Case& c) {
  const auto images =
      dequantised(batches_of(images_for(c).train, {.size = c[batch]})(0).images).to(c.device());
  const auto labels = at::zeros({c[batch]}, at::kLong).to(c.device());
  return training(
      glow_recipe(std::make_shared<Glow>(GlowOptions{.depth = c[glow_depth]}), c.device()),
      Feed([=] { return Batch{images, labels}; }, c.device(), std::identity()), c[batch]);
}

Workload classifier(const Case& c) {
  return training(one_cycle_recipe(resnet9(images_for(c).classes, c[narrowing]), c.device()),
                  Feed(one_batch(c, c[batch]), c.device()), c[batch]);
}

Workload vqvae(const Case& c) {
  const auto network = std::make_shared<VqVae>();
  const auto loader = one_batch(c, c[batch], static_cast<int>(c[side]));
  auto workload = training(vqvae_recipe(network, c.device()), Feed(loader, c.device()), c[batch]);
  // The commitment loss rises until the codes settle, so progress shows in the error alone.
  workload.result = [=] {
    const Evaluating evaluating(*network);
    return Tensors{network->forward(normalised(loader().images)).error};
  };
  return workload;
}

const Choice<Workload (*)(const Case&)> model{
    "model", {{"glow", glow}, {"resnet9", classifier}, {"vqvae", vqvae}}};

const Suite suite{{
    .name = "batch_size",
    .question = "How does a step's time grow with the batch?",
    .axes = {model, batch},
    .sizes = {glow_depth, narrowing, side},
    .scales =
        {.smoke = {.note = "Glow has 1 step a scale of 32, ResNet-9 an eighth of its width, and "
                           "VQ-VAE-2 images of 16 pixels, not 256."},
         .quick = {.note = "Glow has 2 steps a scale of 32, ResNet-9 half its width, and VQ-VAE-2 "
                           "images of 32 pixels, not 256."},
         .nightly =
             {.note =
                  "Glow has 8 steps a scale of 32, and VQ-VAE-2 images of 128 pixels, not 256."}},
    .data = summarise_images,
    .prepare = [](const Case& c) { return c[model](c); },
    .checks = {loss_falls(batch[2])},
    .contrasts = {batch.sweep().reported(
        "a framework ran out of memory above 128; a plain loop ran 512", std::nullopt,
        model["resnet9"])},
    .may_run_out_of_memory = true,
}};

}  // namespace trainbench::batch_size_suite
