#include "runners/analysis/diagnose/device_text.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/diagnose/kernel_findings.hpp"
#include "runners/analysis/diagnose/operator_changes.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t rows_shown = 6;
constexpr double least_share_shown = 0.005;
constexpr double least_move_shown = 0.02;  // The unit is a share of the step.
constexpr double usual_gap = 20e-6;        // An H100 leaves about 2 us between two queued kernels.
constexpr double running_ahead = 1.1;      // The device's step takes this many times the host's.

std::string_view words_for(Idleness cause) {
  constexpr std::array words{
      "waiting for the loader",  "after blocking copies",   "after synchronising",
      "waiting for the host",    "between queued kernels",  "in the allocator",
      "planning for new shapes", "after blocking launches", "compiling"};
  return words.at(static_cast<std::size_t>(cause));
}

std::string words_for(const Kernel& kernel) {
  return fmt::format("{:.72}{}{} in {}", kernel.name, kernel.launched_by.empty() ? "" : " for ",
                     kernel.launched_by, kernel.phase);
}

std::string work_line(const DeviceWork& device) {
  auto line =
      device.bytes_to_device + device.bytes_to_host == 0
          ? "a step copies nothing to or from the host"
          : fmt::format("a step copies {} to the device and {} back",
                        format_bytes(device.bytes_to_device), format_bytes(device.bytes_to_host));
  if (device.copy_seconds > 0 && device.bytes_to_device + device.bytes_to_host == 0)
    line = "the trace gives no sizes for its copies";
  if (device.kernel_seconds) {
    line += fmt::format("; kernel launches {}; synchronisations {}",
                        format_count(device.kernel_launches.value_or(0)),
                        format_count(device.synchronisations.value_or(0)));
  }
  return line;
}

using Times = std::map<std::string, double>;

void add_moves(const Times& before, const Times& after, double least,
               std::vector<std::string>& lines) {
  std::map<std::string, std::pair<double, double>> both;
  for (const auto& [name, seconds] : before) both[name].first = seconds;
  for (const auto& [name, seconds] : after) both[name].second = seconds;
  std::multimap<double, std::string, std::greater<>> moves;
  for (const auto& [name, times] : both) {
    const double moved = std::abs(times.second - times.first);
    if (moved >= least) moves.emplace(moved, name + ": " + time_change(times.first, times.second));
  }
  std::ranges::copy(std::views::values(moves) | std::views::take(rows_shown),
                    std::back_inserter(lines));
}

Times times_by_use(const DeviceWork& device) {
  Times times{{"device only copying", device.copy_seconds},
              {"device only communicating", device.exposed_seconds}};
  for (const auto& idle : device.idle)
    times[fmt::format("device idle, {}", words_for(idle.cause))] = idle.seconds;
  for (const auto& phase : device.phases) times["kernels in " + phase.name] = phase.seconds;
  return times;
}

Times times_by_kernel(const DeviceWork& device) {
  Times times;
  for (const auto& kernel : device.kernels) times["kernel " + words_for(kernel)] += kernel.seconds;
  return times;
}

}  // namespace

std::vector<std::string> device_lines(const Measurement& measurement) {
  if (!measurement.profile) return {};
  if (!measurement.profile->device) {
    const auto& traced = measurement.profile->traced;
    if (!traced) return {};
    std::vector<std::string> lines{"the trace shows no work on a device"};
    if (traced->communication_seconds > 0)
      lines.push_back("collectives on the host: " + format_seconds(traced->communication_seconds) +
                      " a step");
    return lines;
  }
  if (traced_device(measurement) == nullptr) return {work_line(*measurement.profile->device)};
  const auto device = without_profiler(measurement);
  const auto share = [&](double seconds) { return format_percentage(seconds / device.seconds); };
  std::vector lines{fmt::format("{}: busy for {} of the trace, from its first work to its last",
                                device.name.empty() ? "device" : device.name,
                                format_percentage(device.busy_share.value_or(0)))};
  const auto& traced = measurement.profile.value().traced.value();
  if (traced.steps > 0) {
    lines.push_back(
        fmt::format("a step launches {} of work, which is {} of its {}{} without the profiler",
                    format_seconds(device.busy_seconds), share(device.busy_seconds),
                    measurement.work ? "" : "estimated ", format_seconds(device.seconds)));
  }
  if (traced.steps > 0 && device.busy_seconds > running_ahead * traced.seconds) {
    lines.push_back(fmt::format("the host takes only {} for each step, and is running ahead",
                                format_seconds(traced.seconds)));
  }
  std::vector<std::string> parts;
  for (const auto& idle : device.idle) {
    if (idle.seconds >= least_share_shown * device.seconds)
      parts.push_back(fmt::format("{} {}", share(idle.seconds), words_for(idle.cause)));
  }
  if (!parts.empty()) lines.push_back(fmt::format("idle, of the step: {}", fmt::join(parts, ", ")));
  const double queued = idle_seconds(device, Idleness::queued);
  if (queued > noticeable_share * device.seconds &&
      queued > usual_gap * device.kernel_launches.value_or(0)) {
    lines.emplace_back(
        "those gaps between queued kernels are too long to be the device's own. It waits for "
        "another "
        "process or rank, or the trace lacks some kernels");
  }
  if (device.overlap_share) {
    lines.push_back(
        fmt::format("communication: computing overlaps {} of it, and the rest is {} of the step",
                    format_percentage(*device.overlap_share), share(device.exposed_seconds)));
  }
  lines.push_back(work_line(device));
  parts.clear();
  for (const auto& phase : device.phases)
    parts.push_back(phase.name + " " + format_seconds(phase.seconds));
  if (parts.empty()) return lines;
  lines.push_back(fmt::format("kernels by phase: {}", fmt::join(parts, ", ")));
  std::ranges::move(floor_lines(device), std::back_inserter(lines));
  lines.emplace_back("leading kernels, a step:");
  for (const auto& kernel : device.kernels | std::views::take(rows_shown)) {
    lines.push_back(fmt::format("  {:>7} {}, {} call{}", format_seconds(kernel.seconds),
                                words_for(kernel), format_count(kernel.calls),
                                kernel.calls == 1 ? "" : "s"));
  }
  return lines;
}

std::vector<std::string> device_difference(const Measurement& before, const Measurement& after) {
  if (traced_device(before) == nullptr || traced_device(after) == nullptr) return {};
  const auto base = without_profiler(before);
  const auto now = without_profiler(after);
  const double least = least_move_shown * std::min(base.seconds, now.seconds);
  auto lines = operator_changes(base, now, least);
  const bool told = !lines.empty();
  lines.push_back(fmt::format("device work: {}, in {} -> {} kernel launches",
                              time_change(base.busy_seconds, now.busy_seconds),
                              format_count(std::round(base.kernel_launches.value_or(0))),
                              format_count(std::round(now.kernel_launches.value_or(0)))));
  add_moves(times_by_use(base), times_by_use(now), least, lines);
  if (!told) add_moves(times_by_kernel(base), times_by_kernel(now), least / 2, lines);
  return lines;
}

}  // namespace trainbench::inline analysis
