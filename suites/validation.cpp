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

class Loop {
 public:
  explicit Loop(const Case& c)
      : interval_(c[*c[validate]]),
        validation_batches_(c[validation_batches]),
        logs_each_step_(c[logging]),
        trainer_(recipe(c), feed(c, images_for(c).train)),
        held_out_(feed(c, images_for(c).test)) {}

  void step() {
    const auto loss = trainer_.step();
    unlogged_.insert(unlogged_.end(), {loss, last_.error, last_.commitment});
    const bool validates = trainer_.steps_taken() % interval_ == 0;
    if (logs_each_step_) {
      for (const auto& scalar : std::exchange(unlogged_, {})) logged_ += scalar.item<double>();
    } else if (validates) {
      logged_ += at::stack(std::exchange(unlogged_, {})).sum().item<double>();
    }
    if (validates) in_phase("evaluation", [&] { run_validation(); });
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

  // A few batches on the device, in rotation: this suite is not about loading them.
  static Feed feed(const Case& c, const ImageSet& images) {
    const auto batches = batches_of(images, {.size = c[batch], .side = static_cast<int>(c[side])});
    return {preloaded(batches, 4, c.device()), c.device()};
  }

  void run_validation() {
    const Evaluating evaluating(*model_);
    Tensors losses(validation_batches_);
    for (auto& loss : losses) loss = model_->forward(held_out_.next().images).loss();
    logged_ += at::stack(losses).mean().item<double>();
  }

  std::int64_t interval_;
  std::int64_t validation_batches_;
  bool logs_each_step_;
  std::shared_ptr<VqVae> model_ = std::make_shared<VqVae>();
  Trainer trainer_;
  Feed held_out_;
  VqVae::Output last_;
  Tensors unlogged_;
  double logged_ = 0;
};

Workload prepare(const Case& c) {
  const auto loop = std::make_shared<Loop>(c);
  const auto weights_and_codebooks_after_an_epoch = [=, steps = c[epoch]] {
    for (std::int64_t i = 0; i < steps; ++i) loop->step();
    auto state = loop->model().parameters();
    std::ranges::copy(loop->model().buffers(), std::back_inserter(state));
    return state;
  };
  // The period makes every window hold its fair share of validation, however rare that is.
  return {.step = [=] { loop->step(); },
          .images = c[batch],
          .parameters = parameter_count(loop->model()),
          .period = c[*c[validate]],
          .result = weights_and_codebooks_after_an_epoch};
}

const Pattern rarely_and_logged_each_step = validate["per_epoch"] & logging["per_step"];
const Pattern short_epoch = epoch[4] & hundred[2] & validation_batches[2] & batch[2];
const std::vector one_deferred_case{validate["every_step"] & logging["deferred"],
                                    validate["every_100"] & logging["deferred"]};

const Suite suite{{
    .name = "validation",
    .question = "Why does one step of VQ-VAE-2 take five minutes?",
    .axes = {validate, logging},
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
                         "batch is 32 images of 128 pixels, not 128 of 256."}},
    .data = summarise_images,
    .prepare = prepare,
    .checks = {same_result_across(rarely_and_logged_each_step, validate["every_step"], 0,
                                  short_epoch)},
    .contrasts = {(validate["every_step"] / validate["per_epoch"])
                      .reported("299.11 s a step, of which 292.6 s is validation (a Kaggle GPU)"),
                  validate["every_100"] / validate["per_epoch"],
                  logging["per_step"] / logging["deferred"]},
}};

}  // namespace trainbench::validation_suite
