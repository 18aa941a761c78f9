#include "runners/analysis/gate/calibration.hpp"
#include "runners/analysis/gate/policy.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/run/open.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/machine/host.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline cli {

struct DoctorOptions {
  WorkerOptions worker;
  std::string baselines = nearest_baselines();
};

namespace {

std::vector<std::string> host_warnings(const Environment& environment, double busy) {
  auto details = environment.details;
  std::vector<std::string> warnings;
  if (busy > 0.15) {
    warnings.push_back(
        fmt::format("Other programs keep {} of the cores busy, so verdicts will take "
                    "more launches. Stop them if you can.",
                    format_percentage(busy)));
  }
  if (environment.threads > std::stoi(details["cores"])) {
    warnings.push_back(
        fmt::format("{} threads share {} cores and will take turns. Lower --threads.",
                    environment.threads, details["cores"]));
  }
  if (!details["governor"].empty() && details["governor"] != "performance") {
    warnings.push_back(
        fmt::format("The CPU governor is {}, so clocks follow the load. Stored times "
                    "will drift more than with the performance governor.",
                    details["governor"]));
  }
  if (details["build"] == "Debug") {
    warnings.emplace_back(
        "The worker is a Debug build, so its host code is slow. Build it as Release.");
  }
  return warnings;
}

// Describes the run's GPU, or every GPU if the worker uses none.
void add_gpus(const Side& side, Table& table, std::vector<std::string>& warnings) {
  const auto gpus = side.gpu ? std::vector{*side.gpu} : Gpu::all();
  if (gpus.empty()) table.add({"NVML", "finds no GPU"});
  if (!side.gpu && !side.handshake.gpu_uuid.empty()) {
    warnings.emplace_back(
        "NVML is absent or does not know this GPU, so throttling and other "
        "processes on it will go unnoticed.");
  }
  for (const auto& gpu : gpus) {
    auto details = gpu.describe();
    auto state = gpu.read();
    state.other_processes = gpu.processes();
    table.add({"NVML",
               fmt::format("{}, driver {}: now {} MHz and {} W", details["gpu"], details["driver"],
                           state.clock_mhz ? format_count(*state.clock_mhz) : "?",
                           state.watts ? format_count(*state.watts) : "?")});
    for (const auto& warning : warnings_about(state))
      warnings.push_back("Just now " + warning + ".");
  }
  if (side.handshake.gpu_uuid.empty() && !gpus.empty()) {
    warnings.emplace_back(
        "There is a GPU and the worker does not use it. Check --device, "
        "CUDA_VISIBLE_DEVICES, and that the worker is a CUDA build.");
  }
}

}  // namespace

int doctor_command(const DoctorOptions& options) {
  const double busy = busy_share();
  const auto side = open_target(parse_target(options.worker));
  const auto& environment = side.origin.environment;
  const auto baselines = BaselineStore(options.baselines).list(environment.machine);

  Table table({{"setting"}, {"value"}});
  for (const auto& [name, value] : flatten(environment)) table.add({name, value});
  table.add({"free memory", format_bytes(static_cast<double>(available_memory_bytes()))});
  table.add({"suites", std::to_string(side.handshake.suites.size())});
  table.add(
      {"commit", side.origin.commit.substr(0, 12) + (side.origin.dirty ? " with changes" : "")});
  table.add({"cache", cache_folder()});
  table.add(
      {"baselines", fmt::format("{} for this machine in {}", baselines.size(), options.baselines)});
  table.add({"drift allowed", format_percentage(drift_for(options.baselines, environment, ""))});
  auto warnings = host_warnings(environment, busy);
  add_gpus(side, table, warnings);
  table.print();

  for (const auto& line : read_policy(options.baselines, utc_now().substr(0, 10)).notes) {
    warnings.push_back(line);
  }
  if (baselines.empty()) {
    warnings.emplace_back(
        "This machine has no baseline, so time is not gated. Run a suite, then "
        "`bench baseline save` its record.");
  }
  print_line("");
  for (const auto& warning : warnings) print_paragraph(warning, 0, Tone::doubtful);
  if (warnings.empty()) print_line("Nothing here should disturb a run.", Tone::good);
  return 0;
}

void register_doctor(Registry& registry) {
  auto [app, o] = registry.add<DoctorOptions>(
      "doctor", "Describe this machine and what would disturb a run", doctor_command);
  add_baselines_option(app, o.baselines);
  add_worker_options(app, o.worker);
}

}  // namespace trainbench::inline cli
