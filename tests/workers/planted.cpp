// Suites with faults in them, which the environment variable PLANT switches on.
#include <cstdlib>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/phases.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/glow_checks.hpp"
#include "suites/training.hpp"

namespace trainbench::planted_suite {

bool planted(std::string_view fault) {
  const char* chosen = std::getenv("PLANT");
  return chosen != nullptr && chosen == fault;
}

struct SlightlyWrong final : Mixing {
  explicit SlightlyWrong(const MixingWeights& weights) : right(batched_mixer(weights)) {}

  at::Tensor forward(std::size_t k, const at::Tensor& x) override { return right->forward(k, x); }
  at::Tensor inverse(std::size_t k, const at::Tensor& y) override { return right->inverse(k, y); }
  Flow backward(std::size_t k, const Flow& flow) override { return right->backward(k, flow); }
  MixingWeights gradients() override {
    auto result = right->gradients();
    result.vectors *= 1.0001;
    return result;
  }

  std::unique_ptr<Mixing> right;
};

std::unique_ptr<Mixing> slightly_wrong(const MixingWeights& weights) {
  return std::make_unique<SlightlyWrong>(weights);
}

CheckOutcome glow_gradients(const Case& c) {
  GlowOptions options{.depth = 1, .width = 8};
  if (planted("wrong_gradient")) options.mixer = slightly_wrong;
  return gradients_match_autograd(options, c.randn({2, 3, 8, 8}), true);
}

const Choice<bool> kind{"kind", {{"suspect", true}, {"sound", false}}};

Workload prepare(const Case& c) {
  const auto trainer = std::make_shared<Trainer>(one_cycle_recipe(resnet9(10, 16), c.device()),
                                                 Feed(resident_batches(c, 2, 8), c.device()));
  const auto here = [suspect = c[kind]](std::string_view fault) {
    return suspect && planted(fault);
  };
  return {.step = [=, device = c.device()] {
    const auto loss = trainer->step();
    if (here("item")) loss.item();
    if (here("copy_to_host")) std::ignore = loss.cpu();
    if (here("crash")) std::abort();
    if (here("bad_shapes")) std::ignore = at::ones({2, 3}).mm(at::ones({2, 3}));
    if (here("tensor_left_on_cpu")) std::ignore = loss.expand(3) + at::ones(3);
    if (here("huge_tensor"))
      std::ignore = at::empty({std::int64_t{1} << 50}, at::TensorOptions(device));
    if (here("more_work")) {
      in_phase("optimizer", [matrix = at::ones({400, 400})] {
        for (int i = 0; i < 40; ++i) std::ignore = matrix.mm(matrix);
      });
    }
  }};
}

const Suite suite{{
    .name = "planted",
    .axes = {kind},
    .scales = {.smoke = {.launches = 3}},
    .prepare = prepare,
    .checks = {{"gradients match autograd's",
                [](const Case& c) { return c[kind] ? glow_gradients(c) : CheckOutcome{true}; }}},
    .contrasts = {kind["suspect"] / kind["sound"]},
}};

}  // namespace trainbench::planted_suite
