// What does each framework cost, at the same work?
//
// The Python cases are in frameworks.py, which is built into the worker so that a kept worker
// replays its own. They start from the weights and batches that this file hands over.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include <torch/csrc/jit/serialization/pickle.h>

#include "frameworks_source.hpp"
#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/phases.hpp"
#include "reference_models/training/recipes.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"
#include "suites/images.hpp"
#include "suites/loader_checks.hpp"
#include "suites/training.hpp"

namespace trainbench::frameworks_suite {

namespace fs = std::filesystem;

enum class Work { resnet9, fast_cifar, vqvae, loader, threaded_loader };

const std::vector<std::string> usual{"resnet9", "loader"};
const Choice<Work> work{"work",
                        {{"resnet9", Work::resnet9},
                         {"fast_cifar", Work::fast_cifar},
                         {"vqvae", Work::vqvae},
                         {"loader", Work::loader},
                         {"threaded_loader", Work::threaded_loader}},
                        {.at = {usual, usual, usual, usual}}};
// The tuned ones have LibTorch's layout and its fused optimizer, and the others PyTorch's defaults.
const std::vector<std::string> plain{"libtorch",  "eager",      "compile",
                                     "lightning", "accelerate", "jax"};
const Choice<bool> framework{
    "framework",
    {{"libtorch", false},
     {"eager", true},
     {"compile", true},
     {"tuned_eager", true},
     {"tuned_compile", true},
     {"lightning", true},
     {"accelerate", true},
     {"jax", true}},
    {.at = {{"libtorch", "eager"}, plain, plain, plain}, .process_wide = true}};
const Size batch{"batch", {.smoke = 2, .quick = 16, .nightly = 256, .full = 16}};
const Size narrowing{"narrowing", {.smoke = 8, .quick = 2, .nightly = 1, .full = 1}};

constexpr std::int64_t epoch_steps = 16;
constexpr int loader_threads = 2;
constexpr int steps_compared = 3;
constexpr int rates_handed_over = 1000;

bool loads(const Case& c) { return c[work] == Work::loader || c[work] == Work::threaded_loader; }

// Images are stored in this layout, and oneDNN and tensor cores compute in it, so nothing is
// reordered.
constexpr auto layout = at::MemoryFormat::ChannelsLast;

Recipe plain_recipe(const Case& c) {
  const auto classes = images_for(c).classes;
  if (c[work] == Work::vqvae) return vqvae_recipe(std::make_shared<VqVae>(), c.device());
  if (c[work] == Work::fast_cifar)
    return fast_cifar_recipe(fast_cifar_net(classes, c[narrowing]), c.device(), {});
  return one_cycle_recipe(resnet9(classes, c[narrowing]), c.device());
}

Recipe recipe(const Case& c) {
  auto made = plain_recipe(c);
  set_layout(*made.model, layout);
  return made;
}

Feed feed(const Case& c) {
  return {one_batch(c, c[batch]), c.device(),
          [](const at::Tensor& packed) { return normalised(packed, layout); }};
}

PngFolder files(const Case& c) { return training_pngs(c, epoch_steps * c[batch]); }

Loader loader(const Case& c) {
  const auto batches = batches_of(files(c).images, {.size = c[batch]});
  return c[work] == Work::loader ? streamed(batches) : prefetched(batches, loader_threads);
}

Workload prepare(const Case& c) {
  if (c[framework]) Case::skip("the Python cases run only under `bench run`");
  if (!loads(c)) return training(recipe(c), feed(c), c[batch]);
  return {.step = [next = loader(c)] { in_phase("data", next); },
          .images = c[batch],
          .min_steps = 4 * epoch_steps};
}

// What LibTorch starts from and, for a check, what it arrives at.
c10::impl::GenericDict handover(const Case& c, bool with_results) {
  c10::impl::GenericDict all(c10::StringType::get(), c10::AnyType::get());
  const auto first_batch = loads(c) ? loader(c)() : one_batch(c, c[batch])().to(at::kCPU);
  all.insert("images", first_batch.images);
  all.insert("labels", first_batch.labels);
  if (loads(c)) {
    all.insert("folder", files(c).folder.string());
    all.insert("all_labels", at::tensor(files(c).images.labels));
    return all;
  }
  at::manual_seed(0);
  Trainer trainer(recipe(c), feed(c));
  const auto& made = trainer.recipe();
  Tensors state;
  for (const auto& tensors : {made.model->parameters(), made.model->buffers()}) {
    for (const auto& tensor : tensors) state.push_back(tensor.detach().cpu().clone());
  }
  std::vector<double> rates;
  for (int i = 0; made.learning_rate && i < rates_handed_over; ++i)
    rates.push_back(made.learning_rate(i));
  std::vector<double> losses;
  for (int i = 0; with_results && i < steps_compared; ++i)
    losses.push_back(trainer.step().item<double>());
  all.insert("state", state);
  all.insert("width", 64 / c[narrowing]);
  all.insert("classes", images_for(c).classes);
  all.insert("rates", at::tensor(rates, at::kDouble));
  all.insert("losses", at::tensor(losses, at::kDouble));
  return all;
}

// The interpreter of the environment that this LibTorch came from, so both are one release.
fs::path python() {
  if (auto chosen = variable("TRAINBENCH_PYTHON"); !chosen.empty()) return chosen;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&c10::GetAllocator), &library);
  for (auto folder = fs::canonical(library.dli_fname); folder != folder.root_path();
       folder = folder.parent_path()) {
    if (fs::exists(folder / "bin" / "python3")) return folder / "bin" / "python3";
  }
  Case::skip("no Python is installed beside this LibTorch");
}

std::vector<std::string> delegate(const Case& c, Op op) {
  if (!c[framework]) return {};
  if (!c.device().is_cpu() && !c.device().is_cuda()) Case::skip("Python does not have this device");
  if (loads(c) && !c.is(framework["eager"]))
    Case::skip("only LibTorch and eager PyTorch have a loader of their own");
  static const Descriptor memory(memfd_create("handover", MFD_CLOEXEC));
  const auto path = fmt::format("/proc/{}/fd/{}", getpid(), memory.get());
  if (op == Op::check || op == Op::profile || op == Op::prepare) {
    const auto bytes = torch::jit::pickle_save(handover(c, op == Op::check));
    std::ofstream(path, std::ios::binary).write(bytes.data(), std::ssize(bytes));
  }
  return {python(), "-c", source, path, cache_folder() / "compiled", peers};
}

CheckOutcome does_its_work(const Case& c) {
  if (!loads(c)) return loss_falls({}).run(c.with(batch[2]));
  return batches_are_equal(loader(c), streamed(batches_of(images_for(c).train, {.size = c[batch]})),
                           2);
}

const std::vector no_loader{
    work["loader"] & framework["compile"], work["loader"] & framework["lightning"],
    work["loader"] & framework["accelerate"], work["loader"] & framework["jax"]};

const Suite suite{{
    .name = "frameworks",
    .question = "What does each framework cost, at the same work?",
    .axes = {work, framework},
    .sizes = {batch, narrowing},
    .scales = {.smoke = {.note = "The classifiers have an eighth of their width.",
                         .launches = 1,
                         .time_gated = false},
               .quick = {.note = "The classifiers have half their width.", .omit = no_loader},
               .nightly = {.omit = no_loader},
               // The frameworks differ by a few percent, which six launches cannot resolve.
               .full = {.omit = no_loader, .launches = 12}},
    .data = summarise_images,
    .prepare = prepare,
    .delegate = delegate,
    .checks = {{"it learns, or loads the right images", does_its_work}},
    .contrasts =
        {framework["libtorch"] / framework["eager"], framework["libtorch"] / framework["compile"],
         framework["libtorch"] / framework["tuned_eager"],
         framework["libtorch"] / framework["tuned_compile"],
         framework["compile"] / framework["eager"], framework["lightning"] / framework["eager"],
         framework["accelerate"] / framework["eager"], framework["jax"] / framework["eager"]},
}};

}  // namespace trainbench::frameworks_suite
