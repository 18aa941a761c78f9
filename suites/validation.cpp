// Why does one step of VQ-VAE-2 take five minutes? (huggingface/accelerate#257)
#include "reference_models/training/phases.hpp"
#include "reference_models/training/recipes.hpp"
#include "suites/images.hpp"
#include "suites/training.hpp"

namespace trainbench::validation_suite {

const Size one_step{"one_step", {1, 1, 1, 1}};
const Size hundred{"hundred", {.smoke = 2, .quick = 20, .nightly = 100, .full = 100}};
const Size epoch{"epoch", {.smoke = 8, .quick = 40, .nightly = 200, .full = 1783}};
const Size validation_batches{"validation_batches",
                              {.smoke = 8, .quick = 30, .nightly = 30, .full = 118}};
const Size batch{"batch", {.smoke = 1, .quick = 2, .nightly = 32, .full = 128}};
const Size side{"side", {.smoke = 8, .quick = 32, .nightly = 128, .full = 256}};

const Choice<const Size*> validate{
    "validate",
    {{"every_step", &one_step,
      "deliberately bad: a whole validation pass after each step, as reported"},
     {"every_100", &hundred},
     {"per_epoch", &epoch}}};
const Choice<bool> logging{"logging", {{"per_step", true}, {"deferred", false}}};
const auto execution = execution_axis(/*graphs_by_default=*/true);

constexpr std::int64_t batches_in_rotation = 4;

std::int64_t batch_count(const Case& c) {
  return std::max(batches_in_rotation, c[distinct_batches]);
}

// As reported, a loader decodes and resizes each validation batch while the device waits. A graph
// has the same batches on the device.
Loader held_out(const Case& c) {
  const auto images = test_files(c, batches_in_rotation * c[batch]);
  const Batching batching{.size = c[batch], .side = static_cast<int>(c[side])};
  if (c[execution]) return gathered(plan_of(images, batching, batches_in_rotation), c.device());
  return streamed(batches_of(images, batching));
}

class Loop {
 public:
  explicit Loop(const Case& c)
      : interval_(c[*c[validate]]),
        validation_batches_(c[validation_batches]),
        logs_each_step_(c[logging]),
        trainer_(
            recipe(c),
            {resident_batches(c, c[batch], static_cast<int>(c[side]), batch_count(c)), c.device()}),
        held_out_(held_out(c), c.device()),
        unlogged_(at::zeros({}, c.device())),
        train_(executed(
            c, [this] { return logged({trainer_.step(), last_.error, last_.commitment}); })),
        validate_(executed(c, [this] {
          unlogged_.add_(model_->forward(held_out_.next().images).loss());
          return Tensors{};
        })) {
    if (c[execution]) run_validation(1);  // Its capture belongs to the set-up.
  }

  void step() {
    train_();
    if (++steps_ % interval_ == 0)
      in_phase("evaluation", [&] { run_validation(validation_batches_); });
  }

  [[nodiscard]] const VqVae& model() const { return *model_; }

 private:
  Recipe recipe(const Case& c) {
    auto recipe = vqvae_recipe(model_, c.device());
    recipe.loss = [this](const at::Tensor& images, const at::Tensor&) {
      const auto output = model_->forward(images);
      last_ = {.error = output.error.detach(), .commitment = output.commitment.detach()};
      return output.loss();
    };
    return recipe;
  }

  // A deferred log adds up on the device. A list of the tensors would, in a graph, hold one tensor
  // many times.
  Tensors logged(const Tensors& scalars) {
    for (const auto& scalar : scalars) {
      if (logs_each_step_) {
        logged_ += scalar.item<double>();
      } else {
        unlogged_.add_(scalar);
      }
    }
    return scalars;
  }

  void run_validation(std::int64_t batches) {
    const Evaluating evaluating(*model_);
    for (std::int64_t i = 0; i < batches; ++i) validate_();
    if (!logs_each_step_) return;
    logged_ += unlogged_.item<double>();
    unlogged_.zero_();
  }

  std::int64_t interval_;
  std::int64_t validation_batches_;
  bool logs_each_step_;
  std::shared_ptr<VqVae> model_ = std::make_shared<VqVae>();
  Trainer trainer_;
  Feed held_out_;
  VqVae::Output last_;
  at::Tensor unlogged_;
  DeviceStep train_;
  DeviceStep validate_;
  double logged_ = 0;
  std::int64_t steps_ = 0;
};

Workload prepare(const Case& c) {
  if (c[execution] && c[logging]) Case::skip("a graph cannot read its losses back in each step");
  const auto loop = std::make_shared<Loop>(c);
  const auto weights = [=] { return learnt_by(loop->model()); };
  const auto weights_after_an_epoch = [=, steps = c[epoch]] {
    for (std::int64_t i = 0; i < steps; ++i) loop->step();
    return weights();
  };
  // The period makes every window hold its fair share of validation, however rare that is.
  return {.step = [=] { loop->step(); },
          .images = c[batch],
          .parameters = parameter_count(loop->model()),
          .period = c[*c[validate]],
          .graphed = c[execution],
          .weights = weights,
          .result = weights_after_an_epoch};
}

const Pattern rarely_and_logged_each_step = validate["per_epoch"] & logging["per_step"];
const Pattern short_epoch = epoch[4] & hundred[2] & validation_batches[2] & batch[2];
const std::vector one_deferred_case{validate["every_step"] & logging["deferred"],
                                    validate["every_100"] & logging["deferred"],
                                    graph_cases() & logging["per_step"]};

Check schedules_agree() {
  auto check =
      same_result_across(rarely_and_logged_each_step, validate["every_step"], 0, short_epoch);
  check.only = eager_cases();
  return check;
}

const Suite suite{{
    .name = "validation",
    .question = "Why does one step of VQ-VAE-2 take five minutes?",
    .version = 2,
    .axes = {validate, logging, execution},
    .sizes = {hundred, epoch, validation_batches, batch, side},
    .scales =
        {.smoke = {.note =
                       "An epoch is 8 steps, not 1,783, and every_100 is every 2. Validation is 8 "
                       "batches, not 118. A batch is 1 image of 8 pixels, not 128 of 256.",
                   .omit = one_deferred_case},
         .quick = {.note =
                       "An epoch is 40 steps, not 1,783, and every_100 is every 20. Validation is "
                       "30 batches, not 118. A batch is 2 images of 32 pixels, not 128 of 256.",
                   .omit = one_deferred_case},
         .nightly = {.note =
                         "An epoch is 200 steps, not 1,783. Validation is 30 batches, not 118. A "
                         "batch is 32 images of 128 pixels, not 128 of 256.",
                     .omit = {graph_cases() & logging["per_step"]}},
         .full = {.omit = {graph_cases() & logging["per_step"]}}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {schedules_agree(), graph_matches_eager(short_epoch)},
    .contrasts = {(validate["every_step"] / validate["per_epoch"])
                      .reported("299.11 s a step when it validates in each (a Kaggle GPU)",
                                std::nullopt, eager_cases()),
                  validate["every_100"] / validate["per_epoch"],
                  logging["per_step"] / logging["deferred"], graph_cases() / eager_cases()},
}};

}  // namespace trainbench::validation_suite
