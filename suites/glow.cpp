// Why does Glow's backward pass take minutes? (slimgroup/InvertibleNetworks.jl#72)
#include "reference_models/training/phases.hpp"
#include "reference_models/training/trainer.hpp"
#include "suites/glow_checks.hpp"
#include "suites/images.hpp"

namespace trainbench::glow_suite {

const Choice<const Mixer*> conv{
    "conv",
    {{"looped", &looped_mixer, "deliberately bad: the reported host loop in the 1x1 convolutions"},
     {"frozen", &frozen_mixer, "the report's workaround: the 1x1 convolutions do not learn"},
     {"batched", &batched_mixer},
     {"autograd", &autograd_mixer}}};
const Axis batch{"batch",
                 {.smoke = {2}, .quick = {4, 16}, .nightly = {16, 64}, .full = {16, 64, 256}}};
const Size depth{"depth", {.smoke = 1, .quick = 2, .nightly = 4, .full = 32}};

GlowOptions options_for(const Case& c) { return {.depth = c[depth], .mixer = *c[conv]}; }

at::Tensor images(const Case& c, std::int64_t count) {
  return dequantised(batches_of(images_for(c).train, {.size = count})(0).images).to(c.device());
}

// The forward pass runs once, here. Each step is one backward pass from its result.
Workload prepare(const Case& c) {
  const auto glow = std::make_shared<Glow>(options_for(c));
  glow->to(c.device());
  const auto loss = glow->forward(images(c, c[batch])).loss;
  const auto backward = [=] {
    glow->zero_grad();
    loss.backward({}, /*retain_graph=*/true);
  };
  return {.step = [=] { in_phase("backward", backward); },
          .images = c[batch],
          .parameters = parameter_count(*glow)};
}

constexpr std::int64_t images_checked = 2;

const Suite suite{{
    .name = "glow",
    .question = "Why does Glow's backward pass take minutes?",
    .timed = "backward only",
    .axes = {conv, batch},
    .sizes = {depth},
    .scales = {.smoke = {.note = "1 flow step a scale, of the reported 32."},
               .quick = {.note =
                             "2 flow steps a scale, of the reported 32, at the reported width."},
               .nightly = {.note =
                               "4 flow steps a scale, of the reported 32, at the reported width."},
               .full = {.note = "The reported model: 32 flow steps a scale."}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {{"gradients match autograd's",
                [](const Case& c) {
                  return gradients_match_autograd(options_for(c), images(c, images_checked),
                                                  !c.is(conv["frozen"]));
                }},
               {"the inverse returns the input",
                [](const Case& c) {
                  return inverse_returns_input(options_for(c), images(c, images_checked));
                }}},
    .contrasts =
        {(conv["looped"] / conv["frozen"]).reported("minutes against 12 s (A100, batch 256)"),
         conv["looped"] / conv["batched"], conv["batched"] / conv["frozen"],
         conv["batched"] / conv["autograd"]},
}};

}  // namespace trainbench::glow_suite
