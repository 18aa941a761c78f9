// What does each framework cost, at the same work?
//
// The rivals are in rivals/, which is built into the worker so that a kept worker replays its own.
// They get their weights, data, precision and optimizer from what this file hands over.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include <torch/csrc/jit/serialization/pickle.h>

#include "reference_models/networks/classifiers.hpp"
#include "reference_models/training/phases.hpp"
#include "reference_models/training/recipes.hpp"
#include "rivals_source.hpp"
#include "runners/suite/cuda/cuda.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"
#include "suites/images.hpp"
#include "suites/loader_checks.hpp"
#include "suites/training.hpp"

namespace trainbench::frameworks_suite {

namespace fs = std::filesystem;

enum class Work { resnet9, fast_cifar, vqvae, glow, glow_256, loader, threaded_loader };

const std::vector<std::string> on_a_cpu{"resnet9", "loader"};
const Choice<Work> work{"work",
                        {{"resnet9", Work::resnet9},
                         {"fast_cifar", Work::fast_cifar},
                         {"vqvae", Work::vqvae},
                         {"glow", Work::glow},
                         {"glow_256", Work::glow_256},
                         {"loader", Work::loader},
                         {"threaded_loader", Work::threaded_loader}},
                        {.at = {.smoke = on_a_cpu,
                                .quick = on_a_cpu,
                                .nightly = {"resnet9", "fast_cifar", "vqvae", "glow", "loader"},
                                .full = {"resnet9", "fast_cifar", "vqvae", "glow", "glow_256"}}}};
// Only `eager` and `compile` keep PyTorch's default layout, optimizer and choice of kernels.
const std::vector<std::string> on_a_gpu{"libtorch", "tuned_eager", "reduce_overhead"};
const Choice<bool> framework{
    "framework",
    {{"libtorch", false},
     {"eager", true},
     {"compile", true},
     {"tuned_eager", true},
     {"tuned_compile", true},
     {"reduce_overhead", true},
     {"lightning", true},
     {"accelerate", true},
     {"jax", true}},
    {.at = {.smoke = {"libtorch", "tuned_eager"},
            .quick = {"libtorch", "tuned_eager", "tuned_compile", "lightning", "accelerate", "jax"},
            .nightly = on_a_gpu,
            .full = on_a_gpu},
     .process_wide = true}};
const auto execution = execution_axis(/*graphs_by_default=*/true);
const Size batch{"batch", {.smoke = 2, .quick = 16, .nightly = 16, .full = 16}};
const Size recipe_batch{"recipe_batch", {.smoke = 4, .quick = 16, .nightly = 512, .full = 512}};
const Size narrowing{"narrowing", {.smoke = 8, .quick = 2, .nightly = 1, .full = 1}};
const Size glow_depth{"glow_depth", {.smoke = 1, .quick = 2, .nightly = 4, .full = 32}};

constexpr std::int64_t epoch_steps = 16;
constexpr int loader_threads = 2;
constexpr int steps_compared = 4;

bool loads(const Case& c) { return c[work] == Work::loader || c[work] == Work::threaded_loader; }
bool is_glow(const Case& c) { return c[work] == Work::glow || c[work] == Work::glow_256; }

std::int64_t batch_of(const Case& c) {
  if (c[work] == Work::glow_256) return 16 * c[batch];
  return c[work] == Work::fast_cifar ? c[recipe_batch] : c[batch];
}

// Images are stored in this layout, and oneDNN and tensor cores compute in it, so nothing is
// reordered.
constexpr auto layout = at::MemoryFormat::ChannelsLast;

// Only the fast recipe was reported in a 16-bit type.
at::ScalarType precision_of(const Case& c) {
  const bool halves = c[work] == Work::fast_cifar && c.device().is_cuda() &&
                      cuda::properties(c.device().index()).has_tf32_and_bfloat16;
  return halves ? at::kBFloat16 : at::kFloat;
}

// Only the fast recipe shuffles and augments. A check sees one batch again and again.
BatchPlan plan(const Case& c) {
  const bool varies = c[work] == Work::fast_cifar;
  const auto steps = c[schedule_steps] < epoch_steps ? 1 : epoch_steps;
  return plan_of(first(images_for(c).train, steps * batch_of(c)),
                 {.size = batch_of(c), .shuffle = varies, .augment = varies}, steps);
}

Feed feed(const Case& c) {
  const auto loader = gathered(plan(c), c.device());
  if (is_glow(c)) return {loader, c.device(), dequantised};
  return {loader, c.device(), [type = precision_of(c)](const at::Tensor& packed) {
            return normalised(packed, layout, type);
          }};
}

Recipe plain_recipe(const Case& c) {
  const auto classes = images_for(c).classes;
  if (c[work] == Work::vqvae) return vqvae_recipe(std::make_shared<VqVae>(), c.device());
  if (c[work] == Work::resnet9)
    return one_cycle_recipe(resnet9(classes, c[narrowing]), c.device(), c[schedule_steps]);
  if (c[work] == Work::fast_cifar) {
    return fast_cifar_recipe(fast_cifar_net(classes, c[narrowing]), c.device(),
                             {.steps = c[schedule_steps],
                              .peak_rate = fast_peak_rate(batch_of(c)),
                              .precision = precision_of(c)});
  }
  // The rivals store their activations too.
  const auto glow = std::make_shared<Glow>(
      GlowOptions{.depth = c[glow_depth], .backward = GlowBackward::keeps_subnets});
  auto made = glow_recipe(glow, c.device());
  const at::NoGradGuard no_grad;
  // ActNorm is set before the weights are handed over. cuDNN keeps the plans of this first pass.
  as_timed({.autotune = true}, [&] { return glow->forward(feed(c).next().images).latents; });
  return made;
}

Recipe recipe(const Case& c) {
  auto made = plain_recipe(c);
  set_layout(*made.model, layout);
  return made;
}

PngFolder files(const Case& c) { return training_pngs(c, epoch_steps * c[batch]); }

Loader loader(const Case& c) {
  const auto batches = batches_of(files(c).images, {.size = c[batch]});
  return c[work] == Work::loader ? streamed(batches) : prefetched(batches, loader_threads);
}

Workload prepare(const Case& c) {
  if (c[framework]) Case::skip("the Python cases run only under `bench run`");
  if (loads(c)) {
    if (c[execution]) Case::skip("a loader runs on the host, outside any graph");
    return {.step = [next = loader(c)] { in_phase("data", next); },
            .images = c[batch],
            .min_steps = 4 * epoch_steps};
  }
  auto made = recipe(c);
  auto workload = training(c, std::move(made), feed(c), batch_of(c));
  workload.autotune = c.device().is_cuda();
  return workload;
}

using Handover = c10::impl::GenericDict;

void add_recipe(Handover& all, const Case& c, const Recipe& made) {
  Tensors state;
  for (const auto& tensors : {made.model->parameters(), made.model->buffers()}) {
    for (const auto& tensor : tensors) state.push_back(tensor.detach().cpu().clone());
  }
  all.insert("state", state);
  all.insert("width", 64 / c[narrowing]);
  all.insert("depth", c[glow_depth]);
  all.insert("classes", images_for(c).classes);
  all.insert("rates", at::tensor(made.rates));
  all.insert("bfloat16", made.precision == at::kBFloat16);
  all.insert("max_gradient_norm", made.max_gradient_norm);
  if (const auto* sgd = std::get_if<Sgd>(&made.optimizer)) {
    all.insert("momentum", sgd->momentum);
    all.insert("weight_decay", sgd->weight_decay);
  }
  const auto data = plan(c);
  for (const auto& [name, table] : {std::pair{"pixels", data.pixels},
                                    {"labels", data.labels},
                                    {"choices", data.choices},
                                    {"moves", data.moves},
                                    {"holes", data.holes}}) {
    if (table.defined()) all.insert(name, table);
  }
}

// Returns what LibTorch starts from and, for a check, what it arrives at.
Handover handover(const Case& timed, bool for_a_check) {
  Handover all(c10::StringType::get(), c10::AnyType::get());
  if (loads(timed)) {
    const auto first_batch = loader(timed)();
    all.insert("images", first_batch.images);
    all.insert("labels", first_batch.labels);
    all.insert("folder", files(timed).folder.string());
    all.insert("all_labels", at::tensor(files(timed).images.labels));
    return all;
  }
  // In a check the rate rises quickly, so that a wrong momentum shows in the weights.
  const auto c = for_a_check ? timed.with(schedule_steps[48] & glow_depth[1]) : timed;
  at::manual_seed(0);
  auto made = recipe(c);
  add_recipe(all, c, made);
  if (!for_a_check) return all;
  Trainer trainer(std::move(made), feed(c));
  const auto before = learnt_by(*trainer.recipe().model).front();
  at::manual_seed(0);
  Tensors losses(steps_compared);
  for (auto& loss : losses) loss = trainer.step();
  all.insert("losses", at::stack(losses).cpu());
  all.insert("change", (learnt_by(*trainer.recipe().model).front() - before).cpu());
  return all;
}

// Returns the folder of the rivals' sources, which is named by their contents.
fs::path unpacked_rivals() {
  std::string all;
  for (const auto& file : rivals) all += file.text;
  const auto folder = cache_folder() / "rivals" / digest(all);
  fs::create_directories(folder);
  for (const auto& [name, text] : rivals) {
    if (!fs::exists(folder / name)) write_atomically(folder / name, text);
  }
  return folder;
}

// The interpreter of the environment that this LibTorch came from, so both are one release.
fs::path python() {
  // The launcher of a checkout sets the second, where its environment has no PyTorch.
  for (const auto* name : {"TRAINBENCH_PYTHON", "TRAINBENCH_RIVALS"}) {
    if (auto chosen = variable(name); !chosen.empty()) return chosen;
  }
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
  if (c[execution]) Case::skip("PyTorch's own graphs are framework=reduce_overhead");
  if (c.is(framework["reduce_overhead"]) && !c.device().is_cuda())
    Case::skip("reduce-overhead needs a CUDA GPU");
  if (loads(c) && !c.is(framework["eager"]) && !c.is(framework["tuned_eager"]))
    Case::skip("only LibTorch and eager PyTorch have a loader of their own");
  static const Descriptor memory(memfd_create("handover", MFD_CLOEXEC));
  const auto path = fmt::format("/proc/{}/fd/{}", getpid(), memory.get());
  if (op == Op::check || op == Op::profile || op == Op::prepare) {
    const auto bytes = torch::jit::pickle_save(handover(c, op == Op::check));
    std::ofstream(path, std::ios::binary).write(bytes.data(), std::ssize(bytes));
  }
  return {python(), unpacked_rivals() / "main.py", path, cache_folder() / "compiled"};
}

CheckOutcome does_its_work(const Case& c) {
  if (!loads(c)) return loss_falls(batch[2] & recipe_batch[16] & glow_depth[2]).run(c);
  return batches_are_equal(loader(c), streamed(batches_of(images_for(c).train, {.size = c[batch]})),
                           2);
}

const std::vector impossible{
    work["loader"] & framework["tuned_compile"], work["loader"] & framework["reduce_overhead"],
    work["loader"] & framework["lightning"],     work["loader"] & framework["accelerate"],
    work["loader"] & framework["jax"],           graph_cases() & work["loader"],
    graph_cases() & framework["tuned_eager"],    graph_cases() & framework["reduce_overhead"]};

Ratio libtorch_over(const char* rival) {
  return framework["libtorch"] / (framework[rival] & eager_cases());
}

Ratio over_tuned_eager(const char* rival) { return framework[rival] / framework["tuned_eager"]; }

const Suite suite{{
    .name = "frameworks",
    .question = "What does each framework cost, at the same work?",
    .version = 2,
    .axes = {work, framework, execution},
    .sizes = {batch, recipe_batch, narrowing, glow_depth},
    .scales =
        {.smoke = {.note =
                       "The classifiers have an eighth of their width, and Glow 1 step a scale.",
                   .launches = 1,
                   .time_gated = false},
         .quick = {.note = "The classifiers have half their width, and Glow 2 steps a scale.",
                   .omit = impossible},
         .nightly = {.note = "Glow has 4 steps a scale, of the reported 32.", .omit = impossible},
         .full = {.omit = impossible}},
    .data = summarise_images,
    .prepare = prepare,
    .delegate = delegate,
    .checks = {{"it learns, or loads the right images", does_its_work},
               graph_matches_eager(batch[2] & recipe_batch[16] & glow_depth[1])},
    .contrasts = {libtorch_over("tuned_eager"), libtorch_over("reduce_overhead"),
                  libtorch_over("tuned_compile"), libtorch_over("eager"), libtorch_over("compile"),
                  over_tuned_eager("tuned_compile"), over_tuned_eager("reduce_overhead"),
                  over_tuned_eager("lightning"), over_tuned_eager("accelerate"),
                  over_tuned_eager("jax"), framework["compile"] / framework["eager"]},
}};

}  // namespace trainbench::frameworks_suite
