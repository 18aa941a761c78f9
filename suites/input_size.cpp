// What does it cost when a pipeline silently enlarges 32x32 images? (FluxML/FastAI.jl#187)
#include <fmt/format.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/images.hpp"
#include "suites/training.hpp"

namespace trainbench::input_size_suite {

const Choice<std::int64_t> size{"size",
                                {{"32", 32},
                                 {"64", 64, "deliberately bad: 32x32 images, enlarged"},
                                 {"128", 128, "deliberately bad: 32x32 images, enlarged"}}};
const Size batch{"batch", {.smoke = 2, .quick = 8, .nightly = 16, .full = 16}};
const Size narrowing{"narrowing", {.smoke = 8, .quick = 2, .nightly = 1, .full = 1}};

// As reported, the loader decodes files and enlarges the images on the host, inside the step.
Feed feed(const Case& c) {
  const auto files =
      batches_of(training_files(c, c[distinct_batches] * c[batch]), {.size = c[batch]});
  const auto enlarged = [=, side = c[size]](std::int64_t index) {
    const auto packed = files(index);
    const auto images = normalised(packed.images);
    return Batch{side == 32 ? images : at::upsample_bilinear2d(images, {side, side}, false),
                 packed.labels};
  };
  return {streamed(enlarged), c.device(), std::identity()};
}

Workload prepare(const Case& c) {
  const auto network = resnet9(images_for(c).classes, c[narrowing]);
  return training(c, one_cycle_recipe(network, c.device(), c[schedule_steps]), feed(c), c[batch]);
}

// Bilinear enlargement keeps each channel's mean, so these are still the same pictures.
CheckOutcome model_sees_the_named_size(const Case& c) {
  const auto seen = feed(c).next().images;
  if (seen.size(2) != c[size] || seen.size(3) != c[size]) {
    return {false, fmt::format("the model's input is {} x {}", seen.size(2), seen.size(3))};
  }
  const auto stored = normalised(resident_batches(c, c[batch])().images);
  return close_to({seen.mean({2, 3})}, {stored.mean({2, 3})}, 1e-3);
}

const Suite suite{{
    .name = "input_size",
    .question = "What does it cost when a pipeline silently enlarges its images?",
    .version = 2,
    .axes = {size},
    .sizes = {batch, narrowing},
    .scales = {.smoke = {.note = "ResNet-9 at an eighth of its width and batch 2, not 16."},
               .quick = {.note = "ResNet-9 at half its width and batch 8, not 16."}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {{"the model sees the same images at the named size", model_sees_the_named_size},
               loss_falls(batch[2] & narrowing[8])},
    .contrasts = {size["64"] / size["32"],
                  (size["128"] / size["32"])
                      .reported("RTX 2080 Ti; 6.9x on a Quadro P5000", 1841.0 / 160.0)},
}};

}  // namespace trainbench::input_size_suite
