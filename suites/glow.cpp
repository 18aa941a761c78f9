// Why does Glow's backward pass take minutes? (slimgroup/InvertibleNetworks.jl#72)
#include "reference_models/training/phases.hpp"
#include "reference_models/training/trainer.hpp"
#include "suites/execution.hpp"
#include "suites/glow_checks.hpp"
#include "suites/images.hpp"

namespace trainbench::glow_suite {

const Choice<GlowOptions> conv{
    "conv",
    {{"looped",
      {.mixer = looped_mixer},
      "deliberately bad: the reported host loop in the 1x1 convolutions"},
     {"frozen",
      {.mixer = frozen_mixer},
      "the report's workaround: the 1x1 convolutions do not learn"},
     {"batched", {}},
     {"autograd", {.backward = GlowBackward::autograd}}}};
const auto execution = execution_axis(/*graphs_by_default=*/true);
const Axis batch{"batch",
                 {.smoke = {2}, .quick = {4, 16}, .nightly = {16, 64}, .full = {16, 64, 256}}};
const Size depth{"depth", {.smoke = 1, .quick = 2, .nightly = 4, .full = 32}};

GlowOptions options_for(const Case& c) {
  auto options = c[conv];
  options.depth = c[depth];
  return options;
}

at::Tensor images(const Case& c, std::int64_t count) {
  return dequantised(batches_of(images_for(c).train, {.size = count})(0).images).to(c.device());
}

// The forward pass runs once, here. Each step is one backward pass from its result.
Workload prepare(const Case& c) {
  if (c[execution] && c[conv].mixer != batched_mixer)
    Case::skip("a graph cannot hold a loop that reads values back");
  const auto glow = std::make_shared<Glow>(options_for(c));
  const auto loss = std::make_shared<at::Tensor>();
  const auto step = executed(c, [=, parameters = glow->parameters(), keep_alive = glow] {
    in_phase("backward", [&] {
      for (const auto& parameter : parameters) parameter.mutable_grad().reset();
      loss->backward({}, /*retain_graph=*/true);
    });
    return Tensors{};
  });
  glow->to(c.device());
  const auto forward = [&] { *loss = glow->forward(images(c, c[batch])).loss; };
  c[execution] ? on_capture_stream(c.device(), forward) : forward();
  return {.step = step,
          .images = c[batch],
          .parameters = parameter_count(*glow),
          .graphed = c[execution],
          .result = [=] {
            step();
            step();  // In a graph, this is the first replay.
            return gradients_by_step(*glow, /*with_vectors=*/false);
          }};
}

constexpr std::int64_t images_checked = 2;

// Float64 has no fused kernels and is never captured, so this checks the step that is timed.
CheckOutcome step_matches_autograd(const Case& whole) {
  const auto c = whole.with(batch[images_checked] & depth[std::min<std::int64_t>(whole[depth], 2)]);
  const auto actual = c.prepare().result();
  const auto twin = c.with(conv[c.is(conv["autograd"]) ? "batched" : "autograd"] & eager_cases());
  const auto expected = twin.prepare().result();
  return close_to(actual, expected, 0.01);
}

const std::vector loops_in_a_graph{conv["looped"] & graph_cases(), conv["frozen"] & graph_cases()};

const Suite suite{{
    .name = "glow",
    .question = "Why does Glow's backward pass take minutes?",
    .version = 2,
    .timed = "backward only",
    .axes = {conv, batch, execution},
    .sizes = {depth},
    .scales =
        {.smoke = {.note = "1 flow step a scale, of the reported 32."},
         .quick = {.note = "2 flow steps a scale, of the reported 32, at the reported width."},
         .nightly = {.note = "4 flow steps a scale, of the reported 32, at the reported width.",
                     .omit = loops_in_a_graph},
         .full = {.note = "The reported model: 32 flow steps a scale.", .omit = loops_in_a_graph}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {{"gradients match autograd's",
                [](const Case& c) {
                  return gradients_match_autograd(options_for(c), images(c, images_checked),
                                                  !c.is(conv["frozen"]));
                }},
               {"the timed float32 step matches autograd's", step_matches_autograd},
               {"the inverse returns the input",
                [](const Case& c) {
                  return inverse_returns_input(options_for(c), images(c, images_checked));
                }}},
    .contrasts =
        {(conv["looped"] / conv["frozen"]).reported("minutes against 12 s (A100, batch 256)"),
         conv["looped"] / conv["batched"], conv["batched"] / conv["frozen"],
         conv["batched"] / conv["autograd"], graph_cases() / eager_cases()},
}};

}  // namespace trainbench::glow_suite
