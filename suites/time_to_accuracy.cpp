// How long does the fast CIFAR-10 recipe take, and how accurate does it get? (libffcv/ffcv#64)
#include <ATen/Version.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/images.hpp"
#include "suites/loader_checks.hpp"
#include "suites/training.hpp"

namespace trainbench::time_to_accuracy_suite {

const Choice<Precision> precision{"precision",
                                  {{"fp32", Precision::fp32}, {"mixed", Precision::mixed}}};
const Choice<at::MemoryFormat> layout{"layout", layouts()};
const Size epochs{"epochs", {.smoke = 2, .quick = 3, .nightly = 8, .full = 24}};
const Size batch{"batch", {.smoke = 8, .quick = 64, .nightly = 512, .full = 512}};
const Size training_images{"training_images",
                           {.smoke = 32, .quick = 4'480, .nightly = 50'000, .full = 50'000}};
const Size test_images{"test_images",
                       {.smoke = 20, .quick = 2'000, .nightly = 10'000, .full = 10'000}};
const Size narrowing{"narrowing", {.smoke = 16, .quick = 4, .nightly = 1, .full = 1}};

constexpr std::int64_t batches_ahead = 3;

ImageSet training_set(const Case& c) { return first(images_for(c).train, c[training_images]); }
std::int64_t epoch_steps(const Case& c) {
  return std::max<std::int64_t>(1, training_set(c).size() / c[batch]);
}

// Packed bytes in memory, augmented on threads, converted on the device.
Loader loader(const Case& c) {
  return prefetched(batches_of(in_memory(training_set(c), 32),
                               {.size = c[batch], .shuffle = true, .augment = true}),
                    batches_ahead);
}

// A window is an epoch. Accuracy is measured after each one, outside the timing.
Workload prepare(const Case& c) {
  if (c[precision] == Precision::mixed && c.device().is_cpu() && c[epochs] > epochs.values.smoke &&
      at::get_cpu_capability() == "AVX2") {
    Case::skip("a CPU with no AVX-512 emulates bfloat16, at a tenth of the speed");
  }
  const FastRecipeOptions options{
      .steps = 1 + c[epochs] * epoch_steps(c),  // the first step is timed apart
      .peak_rate = 0.5 * std::sqrt(static_cast<double>(c[batch]) / 512),
      .precision = compute_type(c[precision], c),
      .layout = c[layout]};
  const auto network = fast_cifar_net(images_for(c).classes, c[narrowing]);
  const auto convert = [=](const at::Tensor& packed) { return normalised(packed, options.layout); };
  auto workload = training(fast_cifar_recipe(network, c.device(), options),
                           Feed(loader(c), c.device(), convert), c[batch]);
  workload.min_steps = workload.epoch_steps = epoch_steps(c);
  workload.windows = c[epochs];
  workload.counters = [=, test = in_memory(first(images_for(c).test, c[test_images]), 32),
                       device = c.device()] {
    return std::vector<Counter>{{.name = "accuracy",
                                 .value = mirrored_accuracy(*network, test, device, options),
                                 .better = Better::higher,
                                 .threshold = 0.02}};
  };
  return workload;
}

CheckOutcome no_batch_repeats(const Case& c) {
  return batches_are_distinct(loader(c), epoch_steps(c));
}

const std::vector two_cases{precision["fp32"] & layout["channels_last"],
                            precision["mixed"] & layout["contiguous"]};

const Suite suite{{
    .name = "time_to_accuracy",
    .question = "How long does the fast CIFAR-10 recipe take, and how accurate does it get?",
    .axes = {precision, layout},
    .sizes = {epochs, batch, training_images, test_images, narrowing},
    .scales =
        {.smoke = {.note =
                       "A sixteenth of the width and 2 epochs of 32 images: too few to learn from.",
                   .omit = two_cases,
                   .launches = 1,
                   .time_gated = false},
         .quick = {.note =
                       "A quarter of the width; 3 epochs of 4,480 images at batch 64, not 24 of "
                       "50,000 at 512; 2,000 test images. One launch, so only accuracy is gated.",
                   .omit = two_cases,
                   .launches = 1,
                   .time_gated = false},
         .nightly = {.note = "8 epochs, not 24."},
         .full =
             {.note =
                  "Reported: 784.3 s on a P100, against a published 36 s and 92.6% on an A100."}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {{"no batch repeats within an epoch", no_batch_repeats}},
    .contrasts = {((precision["mixed"] & layout["channels_last"]) /
                   (precision["fp32"] & layout["contiguous"]))
                      .reported("none; this case took 784.3 s on a P100 and 36 s on an A100"),
                  (precision["mixed"] & layout["contiguous"]) / precision["fp32"],
                  (precision["fp32"] & layout["channels_last"]) / layout["contiguous"]},
}};

}  // namespace trainbench::time_to_accuracy_suite
