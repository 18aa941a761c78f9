#include "runners/schedule/side.hpp"

#include <algorithm>

#include "runners/machine/host.hpp"
#include "runners/schedule/effort.hpp"
#include "runners/text/error.hpp"
#include "runners/text/secrets.hpp"
#include "runners/text/shell.hpp"

namespace trainbench {
namespace fs = std::filesystem;
namespace {

// The first launch of another side must not wait for this one's lock, or lack its memory.
bool can_wait(Worker& worker) {
  const auto& greeting = worker.greeting();
  return greeting.pausable && !greeting.spent &&
         worker.resident_bytes() < available_memory_bytes() / 2 && !worker.may_block_others();
}

// A container hides which processes are ours, so they are counted while none of ours is live.
std::map<Gpu, unsigned> processes_on_gpus() {
  static std::map<Gpu, unsigned> counts;
  if (Spare::any()) return counts;
  for (const auto& gpu : Gpu::all()) counts[gpu] = gpu.processes();
  return counts;
}

void interview(Side& side) {
  // Reading a large folder of images is not a step, so --timeout does not bound it.
  constexpr std::chrono::hours time_to_read_data(1);
  const auto began = Clock::now();
  auto program = side.program;
  program.command.variables[seed_variable] = "0";
  auto worker = std::make_unique<Worker>(std::move(program), side.loaded);
  side.greeting = worker->greeting();
  if (std::ranges::any_of(side.greeting.suites, &SuiteSpec::uses_data)) {
    side.data = *worker->ask({.op = Op::data}, time_to_read_data).data;
  }
  side.files = worker->mapped();
  side.start_time = Clock::now() - began;
  side.gpu = Gpu::find(side.greeting.gpu_uuid);
  if (side.gpu && side.gpu->admits_one_process()) side.greeting.fits_twice = false;
  if (side.program.manner.is_benchs_own || !can_wait(*worker)) return;
  // A script's own clock runs on while it is stopped, and it may have a time limit.
  const auto until = side.program.manner.sets_up_at_start ? began + 6 * (Clock::now() - began)
                                                          : Clock::time_point::max();
  side.spare = Spare::keep(std::move(worker), until, side.greeting.fits_twice);
}

void note_files(Side& side) {
  side.files.insert(side.greeting.files.begin(), side.greeting.files.end());
  side.files.insert(side.greeting.program);
  std::erase_if(side.files, [](const fs::path& path) {
    return !fs::is_regular_file(path) || belongs_to_machine(path);
  });
  for (const auto& path : side.files) side.written[path] = fs::last_write_time(path);
}

}  // namespace

Side survey(const Program& program) {
  Side side{.program = program, .opened = fs::file_time_type::clock::now()};
  const auto title =
      program.manner.title.empty() ? command_text(program.command.words) : program.manner.title;
  Spare::make_room();
  const auto others = processes_on_gpus();
  for (bool retried = false;; retried = true) {
    try {
      interview(side);
      break;
    } catch (const Fault& fault) {
      // A spare may hold a port or the memory that this launch needs.
      const bool in_the_way = fault.status != Status::invalid && Spare::any();
      if (in_the_way) Spare::dismiss_all();
      if ((fault.killed || in_the_way) && !retried) continue;
      if (fault.status == Status::invalid) throw InputError("{}", fault.message);
      throw InputError("{} {}: {}", title, program.manner.unfit, fault.message);
    }
  }
  note_files(side);
  std::ranges::for_each(side.greeting.suites, settle_effort);
  auto& environment = side.greeting.environment;
  if (side.gpu && others.contains(*side.gpu)) side.other_gpu_processes = others.at(*side.gpu);
  if (side.gpu) environment.details.merge(side.gpu->describe());
  describe_host(environment);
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

}  // namespace trainbench
