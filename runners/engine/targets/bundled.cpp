#include <boost/algorithm/string/trim.hpp>

#include "runners/engine/checkout/checkout.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/engine/targets/build.hpp"
#include "runners/engine/targets/workers.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

std::optional<Repository> own_repository() {
  auto repository = repository_at(sources_folder());
  // Sources unpacked inside somebody else's repository have no commit of their own.
  if (repository && !fs::equivalent(repository->root, sources_folder())) repository.reset();
  return repository;
}

// A copy that pip installed has the suites' sources, and builds them against the PyTorch beside it.
bool is_without_suites() {
  return fs::exists(sources_folder() / "ci/wheel/suites") && is_installed_copy();
}

fs::path ask_builder(const std::string& task) {
  const auto done = run_to_end({.argv = {"bash", sources_folder() / "ci/wheel/suites", task,
                                         report_python(), cache_folder()}});
  if (!done.ok || done.lines.empty()) throw InputError("{}", boost::trim_copy(done.errors));
  return done.lines.back();
}

class Bundled : public Target {
 public:
  Bundled() : Target(own_repository()) {
    if (fs::exists(program_)) return;
    if (is_without_suites()) {
      program_ = ask_builder("--where");
      return;
    }
    throw InputError("{} is missing; build the target bench-worker, or give --worker",
                     program_.string());
  }

  [[nodiscard]] std::string announcement() const override {
    return fs::exists(program_)
               ? ""
               : "Building the suites against your PyTorch. That takes a few minutes, once.";
  }

 private:
  [[nodiscard]] Command command() const override { return {.argv = {program_}}; }

  // This build is bench's own, keeps its environments in the cache and takes its own lock.
  [[nodiscard]] BaseCode base_code(const std::string& commit) const override {
    const auto [checkout, lease] = check_out(repository().value(), commit);
    Finished built;
    try {
      built = run_build({.argv = {checkout / "ci" / "build", "bench-worker"}}, {}, checkout);
    } catch (const InputError& error) {
      throw InputError("commit {:.12} does not build. The build's last output:\n{}", commit,
                       error.what());
    }
    if (built.lines.empty()) throw InputError("ci/build of {:.12} names no build folder", commit);
    return {.command = {.argv = {fs::path(built.lines.back()) / "bench-worker"}},
            .tree = {.root = repository()->root, .checkout = checkout, .leases = {lease}}};
  }

  // The worker runs from its copy, so a rebuild in another terminal cannot disturb a run.
  [[nodiscard]] Side open_and_keep(const Setup& setup, Seconds timeout) const override {
    if (!fs::exists(program_)) ask_builder("--build");
    const auto kept = keep_worker(command(), program_).value();
    auto side = open(kept.command, setup, timeout);
    side.origin.command = "bench-worker";
    side.origin.worker_cache_key = kept.name;
    side.lease = kept.lease;
    return side;
  }

  fs::path program_ = programs_folder() / "bench-worker";
};

}  // namespace

std::unique_ptr<Target> bundled_worker() { return std::make_unique<Bundled>(); }

}  // namespace trainbench::inline engine
