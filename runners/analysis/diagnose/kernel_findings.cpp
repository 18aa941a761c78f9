#include "runners/analysis/diagnose/kernel_findings.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/kernels/causes.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double well_fed = 0.85;
constexpr double near_floor = 0.5;  // The floors are at least this share of the device's work.
constexpr std::size_t operators_listed = 6;

// A narrower cause comes first, and keeps the operators that it explains.
constexpr std::array kernel_detectors{attention_with_scores, no_tensor_cores,   misaligned_matmul,
                                      slow_layout,           unfused_optimizer, unfused_elementwise,
                                      slow_kernel,           only_tf32};

DeviceOperators operators_of(const DeviceWork& device) {
  DeviceOperators rows;
  rows.reserve(device.operators.size());
  for (const auto& row : device.operators) rows.push_back(&row);
  return rows;
}

// A live profile has seen the same call, and knows its line. The forward pass's is the one to edit.
void add_line(const KernelCause& cause, const Profile& profile, Finding& finding) {
  for (const bool forward_only : {true, false}) {
    for (const auto* row : cause.rows) {
      const auto seen = std::ranges::find_if(profile.operators, [&](const Operator& call) {
        return !call.location.empty() && call.name == row->name &&
               (!forward_only || call.phase == "forward") &&
               std::ranges::all_of(row->shapes, [&](const Shape& shape) {
                 return std::ranges::count(call.shapes, shape) > 0;
               });
      });
      if (seen == profile.operators.end()) continue;
      finding.location = seen->location;
      if (!seen->module.empty()) finding.message += ". It runs in " + seen->module;
      return;
    }
  }
}

}  // namespace

std::vector<Finding> kernel_findings(const Measurement& measurement) {
  const auto device = without_profiler(measurement);
  // Faster kernels would only make a device wait longer for a host that is the limit anyway.
  // But a host that waits for the device in each step gains whatever the device does.
  const double starved =
      idle_seconds(device, Idleness::host) + idle_seconds(device, Idleness::loader);
  if (starved > device.busy_seconds && device.synchronisations < 1) return {};
  // Kernels on several streams may add up to more than the time in which any of them runs.
  auto rows = operators_of(device);
  const double overlap =
      std::min(1.0, device.busy_seconds / total_of(rows, &DeviceOperator::seconds));
  std::vector<Finding> findings;
  for (const auto detect : kernel_detectors) {
    const auto cause = detect(rows, device);
    if (!cause || cause->seconds * overlap < noticeable_share * device.seconds) continue;
    auto& finding = findings.emplace_back(cause->finding);
    finding.share = cause->seconds * overlap / device.seconds;
    add_line(*cause, measurement.profile.value(), finding);
    std::erase_if(rows, [&](const auto* row) { return std::ranges::count(cause->rows, row) > 0; });
  }
  return findings;
}

std::optional<Finding> near_the_floor(const Measurement& measurement) {
  const auto device = without_profiler(measurement);
  const auto rows = operators_of(device);
  const double floor =
      total_of(rows, [](const DeviceOperator& row) { return row.floor_seconds.value_or(0); });
  if (device.busy_seconds < well_fed * device.seconds || floor < near_floor * device.busy_seconds)
    return {};
  return Finding{
      .kind = FindingKind::compute_bound,
      .message = fmt::format("the host keeps the device fed, and its {} of work has a floor of {}",
                             format_seconds(device.busy_seconds), format_seconds(floor)),
      .share = device.busy_seconds / device.seconds,
      .remedy = "Only less arithmetic, lower precision or a faster device will help much."};
}

std::vector<std::string> floor_lines(const DeviceWork& device) {
  if (device.operators.empty()) return {};
  if (std::ranges::all_of(device.operators,
                          [](const DeviceOperator& row) { return row.shapes.empty(); })) {
    return {
        "operators have no floors, because the trace has no shapes. Give the profiler "
        "record_shapes=True, and record steps that replay no CUDA graph"};
  }
  if (!device.peaks)
    return {"operators have no floors, because this card's peak rates are not known"};
  std::map<std::string, DeviceOperators> by_name;
  for (const auto& row : device.operators) {
    if (row.floor_seconds)
      by_name[fmt::format("{:.72} in {}", row.name, row.phase)].push_back(&row);
  }
  std::multimap<double, std::string, std::greater<>> by_gap;
  for (const auto& [name, rows] : by_name) {
    const double seconds = total_of(rows, &DeviceOperator::seconds);
    const double gap = total_of(rows, &DeviceOperator::gap);
    by_gap.emplace(gap, fmt::format("  {:>7} against {:>7} {}", format_seconds(seconds),
                                    format_seconds(seconds - gap), name));
  }
  std::vector<std::string> lines{"time against floor, with the widest gap first:"};
  std::ranges::copy(by_gap | std::views::values | std::views::take(operators_listed),
                    std::back_inserter(lines));
  return lines;
}

}  // namespace trainbench::inline analysis
