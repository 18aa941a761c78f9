#include "runners/engine/schedule/side.hpp"

#include <algorithm>

#include "runners/engine/schedule/effort.hpp"
#include "runners/system/machine/host.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// The first launch of another side must not wait for this one's lock, or lack its memory.
bool can_wait(Worker& worker) {
  const auto& handshake = worker.handshake();
  return handshake.pausable && !handshake.used_for_detection &&
         worker.resident_bytes() < available_memory_bytes() / 2 && !worker.may_block_others();
}

// A container hides which processes are ours, so they are counted while none of ours is live.
std::map<Gpu, unsigned> processes_on_gpus() {
  static std::map<Gpu, unsigned> counts;
  if (WarmWorker::any()) return counts;
  for (const auto& gpu : Gpu::all()) counts[gpu] = gpu.processes();
  return counts;
}

void first_launch(Side& side) {
  // Reading a large folder of images is not a step, so --timeout does not bound it.
  constexpr std::chrono::hours time_to_read_data(1);
  const auto began = Clock::now();
  auto program = side.program;
  program.command.env[seed_variable] = "0";
  auto worker = std::make_unique<Worker>(std::move(program), side.loaded);
  side.handshake = worker->handshake();
  if (std::ranges::any_of(side.handshake.suites, &SuiteSpec::uses_data)) {
    side.data = *worker->ask({.op = Op::data}, time_to_read_data).data;
  }
  side.files = worker->mapped();
  side.start_time = Clock::now() - began;
  side.gpu = Gpu::find(side.handshake.gpu_uuid);
  if (side.gpu && side.gpu->admits_one_process()) side.handshake.fits_twice = false;
  if (side.program.traits.is_benchs_own || !can_wait(*worker)) return;
  // A script's own clock runs on while it is stopped, and it may have a time limit.
  const auto until = side.program.traits.sets_up_at_start ? began + 6 * (Clock::now() - began)
                                                          : Clock::time_point::max();
  side.warm_worker = WarmWorker::keep(std::move(worker), until, side.handshake.fits_twice);
}

void note_files(Side& side) {
  side.files.insert(side.handshake.files.begin(), side.handshake.files.end());
  side.files.insert(side.handshake.program);
  std::erase_if(side.files, [](const fs::path& path) {
    return !fs::is_regular_file(path) || belongs_to_machine(path);
  });
  for (const auto& path : side.files) side.written[path] = fs::last_write_time(path);
}

}  // namespace

Side probe(const Program& program) {
  Side side{.program = program, .opened = fs::file_time_type::clock::now()};
  const auto title =
      program.traits.title.empty() ? command_text(program.command.argv) : program.traits.title;
  WarmWorker::make_room();
  const auto others = processes_on_gpus();
  for (bool retried = false;; retried = true) {
    try {
      first_launch(side);
      break;
    } catch (const Fault& fault) {
      // A warm worker may hold a port or the memory that this launch needs.
      const bool in_the_way = fault.status != Status::invalid && WarmWorker::any();
      if (in_the_way) WarmWorker::dismiss_all();
      if ((fault.killed || in_the_way) && !retried) continue;
      if (fault.status == Status::invalid) throw InputError("{}", fault.message);
      throw InputError("{} {}: {}", title, program.traits.launch_failure, fault.message);
    }
  }
  note_files(side);
  std::ranges::for_each(side.handshake.suites, fill_default_durations);
  auto& environment = side.handshake.environment;
  if (side.gpu && others.contains(*side.gpu)) side.other_gpu_processes = others.at(*side.gpu);
  if (side.gpu) environment.details.merge(side.gpu->describe());
  environment.machine = describe_host(environment.details, environment.threads);
  if (!side.data.description.empty()) environment.details["data"] = side.data.description;
  // Later launches must not choose again.
  side.program.setup.device = environment.device;
  side.program.setup.threads = environment.threads;
  side.origin.date = utc_now();
  side.origin.environment = environment;
  side.origin.command = redacted(abbreviate_home(title));
  return side;
}

void check_unchanged(const Side& side) {
  for (const auto& [path, written] : side.written) {
    std::error_code gone;
    if (fs::last_write_time(path, gone) == written) continue;
    throw InputError("{} changed during the run; let the build finish and run again",
                     path.string());
  }
}

}  // namespace trainbench::inline engine
