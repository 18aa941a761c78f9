// How much of a step is spent waiting for data, and what cures it?
// (FluxML/FastAI.jl#187)
#include <fmt/format.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/images.hpp"
#include "suites/loader_checks.hpp"
#include "suites/training.hpp"

namespace trainbench::data_loading_suite {

enum class Source { streamed, prefetched, preloaded, resident, aliased };

// Process-wide, because a prefetching loader would fill its queue while another case is timed.
const Choice<Source> source{
    "source",
    {{"streamed", Source::streamed, "deliberately bad: files are decoded inside the step"},
     {"prefetched", Source::prefetched},
     {"preloaded", Source::preloaded},
     {"resident", Source::resident},
     {"aliased", Source::aliased,
      "deliberately wrong: preloaded from a loader that reuses its buffers"}},
    {.process_wide = true}};
const Choice<bool> part{"part", {{"step", true}, {"loader", false}}};
const Size batch{"batch", {.smoke = 8, .quick = 32, .nightly = 256, .full = 16}};
const Size epoch{"epoch", {.smoke = 8, .quick = 48, .nightly = 64, .full = 3125}};
const Size ahead{"ahead", {.smoke = 1, .quick = 3, .nightly = 8, .full = 3}};
const Size narrowing{"narrowing", {.smoke = 16, .quick = 16, .nightly = 1, .full = 1}};

constexpr std::int64_t reused_buffers = 4;

std::int64_t epoch_steps(const Case& c) {
  const auto steps = std::min(c[epoch], images_for(c).train.size() / c[batch]);
  if (steps <= reused_buffers) {
    Case::skip(fmt::format("an epoch needs {} training images and the data has {}",
                           (reused_buffers + 1) * c[batch], images_for(c).train.size()));
  }
  return steps;
}

Loader loader(const Case& c) {
  const auto steps = epoch_steps(c);
  const auto files = batches_of(training_files(c, steps * c[batch]),
                                {.size = c[batch], .shuffle = true, .augment = true});
  // A preloaded epoch cannot be shuffled again, so no source is.
  const BatchSource batches = [=](std::int64_t index) { return files(index % steps); };
  switch (c[source]) {
    case Source::streamed:
      return streamed(batches);
    case Source::prefetched:
      return prefetched(batches, c[ahead]);
    case Source::preloaded:
      return preloaded(batches, steps);
    case Source::resident:
      return preloaded(batches, steps, c.device());
    default:
      return preloaded(reusing_buffers(batches, reused_buffers), steps);
  }
}

Workload prepare(const Case& c) {
  Feed feed(loader(c), c.device());
  auto workload =
      c[part]
          ? training(c, one_cycle_recipe(resnet9(images_for(c).classes, c[narrowing]), c.device()),
                     std::move(feed), c[batch])
          : Workload{.step = [alone = std::make_shared<Feed>(std::move(feed))] { alone->next(); },
                     .images = c[batch]};
  workload.epoch_steps = epoch_steps(c);
  workload.min_steps = 16 * c[ahead];  // so a queue that was full at the start hides 6% at most
  return workload;
}

CheckOutcome no_batch_repeats(const Case& c) {
  return batches_are_distinct(loader(c), epoch_steps(c));
}

// Through the transfer to the device, and past the end of an epoch where that is near.
CheckOutcome same_batches_as_streamed(const Case& c) {
  Feed feed(loader(c), c.device(), std::identity());
  const auto reference =
      loader(c.with(source[c.is(source["streamed"]) ? "preloaded" : "streamed"]));
  return batches_are_equal([&] { return feed.next(); }, reference,
                           std::min<std::int64_t>(epoch_steps(c) + 1, 64));
}

const Suite suite{{
    .name = "data_loading",
    .question = "How much of a step is spent waiting for data?",
    .version = 2,
    .axes = {source, part},
    .sizes = {batch, epoch, ahead, narrowing},
    .scales =
        {.smoke = {.note =
                       "An epoch is 8 batches of 8, and ResNet-9 has a sixteenth of its width."},
         .quick = {.note =
                       "An epoch is 48 batches of 32, not 3,125 of 16. ResNet-9 has a sixteenth of "
                       "its width, so that a CPU takes batches at nearer a GPU's pace."},
         .nightly = {.note = "An epoch is 64 batches of 256, not 3,125 of 16."}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {{"no batch repeats within an epoch", no_batch_repeats, source["aliased"]},
               {"every source gives the same batches", same_batches_as_streamed,
                source["aliased"]}},
    .contrasts = {(source["streamed"] / source["preloaded"])
                      .reported("RTX 2080 Ti; 1.29x on a Quadro P5000", 160.0 / 92.0, part["step"]),
                  source["prefetched"] / source["preloaded"],
                  source["resident"] / source["preloaded"], source["aliased"] / source["preloaded"],
                  (source["prefetched"] & part["loader"]) / part["step"]},
}};

}  // namespace trainbench::data_loading_suite
