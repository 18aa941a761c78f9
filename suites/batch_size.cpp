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
                  .nightly = {16, 64, 128, 256, 1024},
                  .full = {16, 32, 64, 128, 256, 512, 1024}}};
const Size glow_depth{"glow_depth", {.smoke = 1, .quick = 2, .nightly = 8, .full = 32}};
const Size narrowing{"resnet9_narrowing", {.smoke = 8, .quick = 2, .nightly = 1, .full = 1}};
const Size side{"vqvae_side", {.smoke = 16, .quick = 32, .nightly = 128, .full = 256}};

const auto execution = execution_axis(/*graphs_by_default=*/true);

Workload glow(const Case& c) {
  const auto network = std::make_shared<Glow>(GlowOptions{.depth = c[glow_depth]});
  return training(c, glow_recipe(network, c.device()),
                  Feed(resident_batches(c, c[batch]), c.device(), dequantised), c[batch]);
}

template <int pixels>
Workload classifier(const Case& c) {
  const auto network = resnet9(images_for(c).classes, c[narrowing]);
  return training(c, one_cycle_recipe(network, c.device(), c[schedule_steps]),
                  Feed(resident_batches(c, c[batch], pixels), c.device()), c[batch]);
}

// The framework that ran out of memory had enlarged the images, on an RTX 2080 Ti.
Workload classifier_as_reported(const Case& c) {
  if (!c.device().is_cuda()) Case::skip("only a CUDA GPU's memory can be limited");
  auto workload = classifier<128>(c);
  workload.memory_limit_bytes = std::int64_t{11} << 30;
  return workload;
}

Workload vqvae(const Case& c) {
  const auto network = std::make_shared<VqVae>();
  const auto loader = resident_batches(c, c[batch], static_cast<int>(c[side]));
  auto workload =
      training(c, vqvae_recipe(network, c.device()), Feed(loader, c.device()), c[batch]);
  // The commitment loss rises until the codes settle, so progress shows in the error alone.
  workload.result = [=] {
    const Evaluating evaluating(*network);
    return Tensors{network->forward(normalised(loader().images)).error};
  };
  return workload;
}

// It is process-wide, so that no other model's memory counts towards the limit.
const std::vector<std::string> on_a_cpu{"glow", "resnet9", "vqvae"};
const Choice<Workload (*)(const Case&)> model{
    "model",
    {{"glow", glow},
     {"resnet9", classifier<32>},
     {"resnet9_128px_11gb", classifier_as_reported},
     {"vqvae", vqvae}},
    {.at = {.smoke = on_a_cpu, .quick = on_a_cpu}, .process_wide = true}};

// A graph keeps its memory for good, and does little for a step that fills the device.
const std::vector large_graphs{graph_cases() & model["resnet9_128px_11gb"],
                               graph_cases() & batch[128], graph_cases() & batch[256],
                               graph_cases() & batch[512], graph_cases() & batch[1024]};

const Suite suite{{
    .name = "batch_size",
    .question = "How does a step's time grow with the batch?",
    .version = 2,
    .axes = {model, batch, execution},
    .sizes = {glow_depth, narrowing, side},
    .scales =
        {.smoke = {.note = "Glow has 1 step a scale of 32, ResNet-9 an eighth of its width, and "
                           "VQ-VAE-2 images of 16 pixels, not 256."},
         .quick = {.note = "Glow has 2 steps a scale of 32, ResNet-9 half its width, and VQ-VAE-2 "
                           "images of 32 pixels, not 256."},
         .nightly =
             {.note = "Glow has 8 steps a scale of 32, and VQ-VAE-2 images of 128 pixels, not 256.",
              .omit = large_graphs},
         .full = {.omit = large_graphs}},
    .data = summarise_images,
    .prepare = [](const Case& c) { return c[model](c); },
    .checks = {loss_falls(batch[2] & glow_depth[2]), graph_matches_eager(batch[2] & glow_depth[1])},
    .contrasts = {batch.sweep().reported("out of memory above batch 128 (RTX 2080 Ti)",
                                         std::nullopt, model["resnet9_128px_11gb"]),
                  graph_cases() / eager_cases()},
    .may_run_out_of_memory = true,
}};

}  // namespace trainbench::batch_size_suite
