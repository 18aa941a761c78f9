// How long does the fast CIFAR-10 recipe take to reach its target accuracy? (libffcv/ffcv#64)
#include <ATen/Version.h>
#include <fmt/format.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "runners/system/text/units.hpp"
#include "suites/images.hpp"
#include "suites/loader_checks.hpp"
#include "suites/training.hpp"

namespace trainbench::time_to_accuracy_suite {

const std::vector<std::string> on_a_cpu{"fp32", "mixed"};
const std::vector<std::string> on_a_gpu{"fp32", "mixed", "bf16"};
const Choice<Precision> precision{
    "precision", precisions(), {.at = {on_a_cpu, on_a_cpu, on_a_gpu, on_a_gpu}}};
const Choice<at::MemoryFormat> layout{"layout", layouts()};
const std::vector<std::string> right{"triangle"};
const Choice<bool> reversed{
    "schedule",
    {{"triangle", false},
     {"reversed", true,
      "deliberately wrong: the rate falls first, and rises to its peak at the end"}},
    {.at = {right, right, right, right}}};
const auto execution = execution_axis(/*graphs_by_default=*/true);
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

// The first step is timed apart from the epochs.
std::int64_t all_steps(const Case& c) { return 1 + c[epochs] * epoch_steps(c); }

// As reported, threads augment packed bytes from memory. A graph does the same on the device.
Loader loader(const Case& c) {
  const Batching batching{.size = c[batch], .shuffle = true, .augment = true};
  if (c[execution]) return gathered(plan_of(training_set(c), batching, all_steps(c)), c.device());
  return prefetched(batches_of(in_memory(training_set(c), 32), batching), batches_ahead);
}

// docs/guides/suites.md says where each comes from. Other data must only do twice as well as
// chance.
double target_for(const Case& c) {
  if (c[training_images] < training_images.values.quick) return 0;
  const auto& data = images_for(c);
  const bool is_whole = data.train.size() >= c[training_images];
  if (data.kind == "generated") return 0.73;
  if (is_whole && data.kind.starts_with("IDX")) return 0.79;
  if (is_whole && data.kind.starts_with("CIFAR") && c[epochs] == epochs.values.full) return 0.92;
  return std::min(0.6, 2.0 / static_cast<double>(data.classes));
}

// Adds up the time of the epochs until one ends at the target.
class Progress {
 public:
  Progress(double target, std::int64_t epochs) : target_(target), epochs_left_(epochs) {}

  // The first step is no part of an epoch.
  void before_step() {
    if (std::exchange(has_stepped_, true) && !epoch_began_) epoch_began_ = Clock::now();
  }

  std::vector<Counter> end_epoch(const std::function<double()>& evaluate) {
    const auto now = Clock::now();
    const auto began = std::exchange(epoch_began_, {}).value_or(now);
    if (!reached_) seconds_ += Seconds(now - began).count();
    const double accuracy = evaluate();
    reached_ = reached_ || accuracy >= target_;
    if (--epochs_left_ == 0 && accuracy < target_) {
      throw WrongResult{"it reaches its target",
                        fmt::format("it ends at an accuracy of {:.1f}%, and the target is {:.1f}%",
                                    100 * accuracy, 100 * target_)};
    }
    std::vector<Counter> counters{
        {.name = "accuracy", .value = accuracy, .better = Better::higher, .threshold = 0.02}};
    if (target_ > 0) counters.push_back({.name = "target", .value = target_});
    if (target_ > 0 && reached_)
      counters.push_back({.name = "seconds_to_target", .value = seconds_});
    return counters;
  }

 private:
  double target_;
  std::int64_t epochs_left_;
  bool has_stepped_ = false;
  std::optional<Clock::time_point> epoch_began_;
  bool reached_ = false;
  double seconds_ = 0;
};

// A window is an epoch. Accuracy is measured after each one, outside the timing.
Workload prepare(const Case& c) {
  if (c.is(precision["mixed"]) && c.device().is_cpu() && c[epochs] > epochs.values.smoke &&
      at::get_cpu_capability() == "AVX2") {
    Case::skip("a CPU with no AVX-512 emulates bfloat16, at a tenth of the speed");
  }
  const FastRecipeOptions options{.steps = all_steps(c),
                                  .peak_rate = fast_peak_rate(c[batch]),
                                  .precision = available(c[precision], c).type,
                                  .layout = c[layout]};
  const auto network = fast_cifar_net(images_for(c).classes, c[narrowing]);
  auto recipe = fast_cifar_recipe(network, c.device(), options);
  if (c[reversed]) {
    for (auto& rate : recipe.rates) rate = static_cast<float>(options.peak_rate) - rate;
  }
  const auto convert = [=](const at::Tensor& packed) {
    return normalised(packed, options.layout, options.precision);
  };
  auto workload = training(c, std::move(recipe), Feed(loader(c), c.device(), convert), c[batch]);
  const auto progress = std::make_shared<Progress>(target_for(c), c[epochs]);
  workload.step = [=, step = workload.step] {
    progress->before_step();
    step();
  };
  workload.tf32 = c[precision].tf32;
  workload.min_steps = workload.epoch_steps = epoch_steps(c);
  workload.windows = c[epochs];
  workload.counters = [=, test = in_memory(first(images_for(c).test, c[test_images]), 32),
                       device = c.device()] {
    return progress->end_epoch([&] { return mirrored_accuracy(*network, test, device, options); });
  };
  return workload;
}

CheckOutcome no_batch_repeats(const Case& c) {
  return batches_are_distinct(loader(c), epoch_steps(c));
}

const std::vector two_cases{precision["fp32"] & layout["channels_last"],
                            precision["mixed"] & layout["contiguous"]};
const std::vector fastest_in_graphs{graph_cases() & precision["fp32"],
                                    graph_cases() & layout["contiguous"],
                                    precision["bf16"] & layout["contiguous"]};

const Suite suite{{
    .name = "time_to_accuracy",
    .question = "How long does the fast CIFAR-10 recipe take to reach its target accuracy?",
    .version = 2,
    .axes = {precision, layout, reversed, execution},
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
         .nightly = {.note = "8 epochs, not 24.", .omit = fastest_in_graphs},
         .full = {.note = "Reported, with set-up: 784.3 s on a P100, against a published 36 s and "
                          "92.6% on an A100.",
                  .omit = fastest_in_graphs}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {{"no batch repeats within an epoch", no_batch_repeats},
               graph_matches_eager(batch[8] & training_images[56] & epochs[3])},
    .contrasts = {(precision["mixed"] & layout["channels_last"]) /
                      (precision["fp32"] & layout["contiguous"]),
                  (precision["mixed"] & layout["contiguous"]) / precision["fp32"],
                  (precision["fp32"] & layout["channels_last"]) / layout["contiguous"],
                  precision["bf16"] / precision["mixed"], graph_cases() / eager_cases()},
}};

}  // namespace trainbench::time_to_accuracy_suite
