#include "runners/analysis/diagnose/device_findings.hpp"

#include <algorithm>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double well_fed = 0.85;

IdleTime idle_for(const DeviceWork& device, Idleness cause) {
  const auto found = std::ranges::find(device.idle, cause, &IdleTime::cause);
  return found == device.idle.end() ? IdleTime{cause} : *found;
}

Finding data_stall(const DeviceWork& device, const Profile& profile) {
  const double idle = idle_seconds(device, Idleness::loader);
  return {
      .kind = "data_stall",
      .message = fmt::format("the device is idle for {} a step while the loader makes a batch",
                             format_seconds(idle)),
      .share = idle / device.seconds,
      .remedy =
          "Give the DataLoader more workers (num_workers), with pin_memory and "
          "persistent_workers. If the cores are already full, decode the data once and keep it.",
      .location = phase_location(profile, "data")};
}

Finding host_bound(const DeviceWork& device, const Profile& profile) {
  const auto idle = idle_for(device, Idleness::host);
  const double launches = std::max(1.0, device.kernel_launches.value_or(0));
  const bool outside = idle.phase == "other";
  const auto hottest = std::ranges::find(profile.functions, idle.phase, &FunctionTime::phase);
  return {.kind = "host_bound",
          .message = fmt::format(
              "the device is idle for {} a step, waiting for the host to launch more work, mostly "
              "{}. A kernel takes {} on average, and a step has {}",
              format_seconds(idle.seconds), outside ? "outside the model" : "in " + idle.phase,
              format_seconds(device.kernel_seconds.value_or(0) / launches),
              format_count(std::round(launches))),
          .share = idle.seconds / device.seconds,
          .remedy = outside ? "Move that host code out of the loop or into the loader's workers, "
                              "or run it less often."
                            : "Launch fewer and larger kernels: a larger batch, a fused optimizer, "
                              "or torch.compile with mode=\"reduce-overhead\".",
          .location = hottest == profile.functions.end() ? phase_location(profile, idle.phase)
                                                         : hottest->location};
}

Finding synchronisation(const DeviceWork& device, const Profile& profile) {
  const double idle = idle_seconds(device, Idleness::synchronise);
  const auto reader = std::ranges::max_element(profile.operators, {}, &Operator::host_reads);
  const bool reads = reader != profile.operators.end() && reader->host_reads > 0;
  return {.kind = "synchronisation",
          .message = fmt::format(
              "the host waits for the device, longest in {}. That empties the queue, and the "
              "device is then idle for {} a step",
              device.waits_most_in, format_seconds(idle)),
          .share = idle / device.seconds,
          .remedy =
              "Keep values on the device, and read them every hundred steps or so. Look for "
              ".item(), .cpu(), an `if` or a print on a tensor, and synchronize().",
          .location = reads ? reader->location : ""};
}

Finding copies(const DeviceWork& device, const Profile& profile) {
  const double idle = idle_seconds(device, Idleness::copies);
  return {.kind = "copies",
          .message = fmt::format(
              "the device only copies for {} a step, and is idle for {} during or after a copy "
              "that blocks the host",
              format_seconds(device.copy_seconds), format_seconds(idle)),
          .share = (idle + device.copy_seconds) / device.seconds,
          .remedy =
              "Copy from pinned memory without waiting: pin_memory=True in the DataLoader, and "
              ".to(device, non_blocking=True). Send images as uint8, and convert them there.",
          .location = phase_location(profile, "transfer")};
}

// A rank's time in collectives, beyond that of the rank with the least, is a wait for that rank.
Finding communication(const DeviceWork& device, const Measurement& measurement) {
  const double own = measurement.profile.value().traced.value().communication_seconds;
  double least = own;
  for (const auto& rank : measurement.ranks) least = std::min(least, rank.communication_seconds);
  const double exposed = std::max(0.0, device.exposed_seconds - (own - least));
  return {.kind = "communication",
          .message = fmt::format(
              "the device only communicates for {} a step{}. Computing overlaps {} of its "
              "communication",
              format_seconds(exposed), own > least ? ", apart from its wait for another rank" : "",
              format_percentage(device.overlap_share.value_or(0))),
          .share = exposed / device.seconds,
          .remedy =
              "Communicate less often (accumulate gradients under no_sync), send less (a bf16 "
              "communication hook), or start it earlier (smaller buckets, FSDP's prefetch). A "
              "collective also waits for the slowest rank, so compare every rank's trace."};
}

}  // namespace

const DeviceWork* traced_device(const Measurement& measurement) {
  const auto& profile = measurement.profile;
  const bool traced = profile && profile->traced && profile->device && profile->device->seconds > 0;
  return traced ? &*profile->device : nullptr;
}

DeviceWork without_profiler(const Measurement& measurement) {
  auto device = *traced_device(measurement);
  const double traced = measurement.profile.value().traced.value().seconds;
  for (auto& idle : device.idle) {
    if (idle.cause != Idleness::host || idle.seconds >= device.seconds) continue;
    const double added =
        std::min(idle.seconds, std::max(0.0, traced - measurement.seconds.value_or(traced)));
    idle.seconds -= added;
    device.seconds -= added;
  }
  std::ranges::stable_sort(device.idle, std::greater(), &IdleTime::seconds);
  return device;
}

double idle_seconds(const DeviceWork& device, Idleness cause) {
  return idle_for(device, cause).seconds;
}

std::vector<Finding> device_findings(const Measurement& measurement) {
  const auto device = without_profiler(measurement);
  const auto& profile = measurement.profile.value();
  std::vector<Finding> findings;
  const auto add = [&](Finding finding, double least) {
    if (finding.share >= least) findings.push_back(std::move(finding));
  };
  add(data_stall(device, profile), noticeable_wait);
  add(synchronisation(device, profile), noticeable_wait);
  add(host_bound(device, profile), noticeable_share);
  add(copies(device, profile), noticeable_share);
  add(communication(device, measurement), noticeable_share);
  return findings;
}

std::optional<Finding> busy_device(const Measurement& measurement) {
  const auto device = without_profiler(measurement);
  double share = 1;
  for (const auto& idle : device.idle) share -= idle.seconds / device.seconds;
  if (share < well_fed || device.kernels.empty()) return {};
  return Finding{.kind = "compute_bound",
                 .message = "the device is the limit, and the host keeps it fed",
                 .share = share,
                 .remedy =
                     "Only cheaper kernels will help: mixed precision, channels-last, "
                     "torch.compile, or less arithmetic. Start with the leading kernels."};
}

}  // namespace trainbench::inline analysis
