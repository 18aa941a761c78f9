#include "runners/analysis/diagnose/device_findings.hpp"

#include <algorithm>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

// A file's own figure for the profiler's cost is rough, so a narrower gap proves nothing.
constexpr double wide_gap = 0.25;
// Python and the dispatcher take the host 10 to 60 us for each kernel. More than this is other
// work.
constexpr double slowest_launch = 300e-6;

bool is_live(const Measurement& measurement) {
  return measurement.seconds && (measurement.work || !measurement.launches.empty());
}

IdleTime idle_for(const DeviceWork& device, Idleness cause) {
  const auto found = std::ranges::find(device.idle, cause, &IdleTime::cause);
  return found == device.idle.end() ? IdleTime{cause} : *found;
}

Finding data_stall(const DeviceWork& device, const Profile& profile) {
  const double idle = idle_seconds(device, Idleness::loader);
  return {
      .kind = FindingKind::data_stall,
      .message = fmt::format("the device is idle for {} a step while the loader makes a batch",
                             format_seconds(idle)),
      .share = idle / device.seconds,
      .remedy =
          "Give the DataLoader more workers (num_workers), with pin_memory and "
          "persistent_workers. If the cores are already full, decode the data once and keep it.",
      .location = phase_location(profile, "data"),
      .lever = "loader_workers"};
}

bool is_compiled(const DeviceWork& device) {
  return std::ranges::count(device.operators, OperatorClass::compiled, &DeviceOperator::kind) > 0;
}

// Returns a remedy and its lever, leaving out what the job already does.
std::pair<std::string, std::string> fewer_launches(const DeviceWork& device, const IdleTime& idle) {
  const bool fused = std::ranges::any_of(device.operators, [](const DeviceOperator& row) {
    return row.name.starts_with("aten::_fused_");
  });
  if (idle.phase == "optimizer" && !fused)
    return {"Give the optimizer fused=True.", "fused_optimizer"};
  if (is_compiled(device))
    return {
        "Replay the step as a CUDA graph, with mode=\"reduce-overhead\", or take a larger batch.",
        ""};
  return {
      "Launch fewer and larger kernels: take a larger batch, or use torch.compile with "
      "mode=\"reduce-overhead\".",
      "compile"};
}

Finding host_bound(const DeviceWork& device, const Profile& profile) {
  const auto idle = idle_for(device, Idleness::host);
  const double launches = std::max(1.0, device.kernel_launches.value_or(0));
  const auto hottest = std::ranges::find(profile.functions, idle.phase, &FunctionTime::phase);
  Finding finding{.kind = FindingKind::host_bound,
                  .share = idle.seconds / device.seconds,
                  .stake = Stake::ceiling,
                  .location = hottest == profile.functions.end()
                                  ? phase_location(profile, idle.phase)
                                  : hottest->location};
  const auto lead = fmt::format("the device is idle for {} a step", format_seconds(idle.seconds));
  const bool launches_it =
      std::ranges::count(device.kernels, idle.during, &Kernel::launched_by) > 0 ||
      idle.during.starts_with("autograd::") || idle.during.starts_with("Torch-Compiled");
  if (!idle.during.empty() && !launches_it) {
    finding.message = fmt::format("{}, much of it while the host itself runs {} in {}", lead,
                                  idle.during, idle.phase);
    finding.remedy =
        "Run that operator on the device, or once before the loop, or in the loader's workers.";
  } else if (idle.phase == "other" || idle.seconds > slowest_launch * launches) {
    finding.message =
        fmt::format("{}, while the host runs other code than launches, mostly {}", lead,
                    idle.phase == "other" ? "outside the model" : "in " + idle.phase);
    finding.remedy =
        "Move that host code out of the loop or into the loader's workers, or run it less often.";
  } else {
    finding.message = fmt::format(
        "{}, waiting for the host to launch more work, mostly in {}. A kernel takes {} on average, "
        "and a step has {}",
        lead, idle.phase, format_seconds(device.kernel_seconds.value_or(0) / launches),
        format_count(std::round(launches)));
    std::tie(finding.remedy, finding.lever) = fewer_launches(device, idle);
  }
  return finding;
}

// These causes need no more words than what the host was doing.
struct Stall {
  Idleness cause;
  FindingKind kind;
  const char* doing;
  const char* remedy;
};

constexpr std::array stalls{
    Stall{
        Idleness::allocator, FindingKind::allocator_churn,
        "the host frees and allocates memory through the driver",
        "Take torch.cuda.empty_cache() out of the loop. If there is none, the sizes keep changing "
        "or memory is short: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or use less."},
    Stall{Idleness::new_shapes, FindingKind::new_shapes,
          "the convolution library plans or autotunes for a shape that it has not seen",
          "Pad or crop the inputs to a few fixed sizes. If they must vary, leave "
          "torch.backends.cudnn.benchmark off. If these are the job's first steps, record later "
          "ones."},
    Stall{Idleness::blocking_launches, FindingKind::blocking_launches,
          "each launch makes the host wait until its kernel has ended",
          "Unset CUDA_LAUNCH_BLOCKING or HIP_LAUNCH_BLOCKING, which are only for debugging."},
    Stall{Idleness::compiler, FindingKind::recompilation, "torch.compile compiles",
          "Run with TORCH_LOGS=recompiles to see which guard fails. If these are the job's first "
          "steps, record later ones."}};

Finding stall_finding(const Stall& stall, const DeviceWork& device) {
  const auto idle = idle_for(device, stall.cause);
  return {.kind = stall.kind,
          .message = fmt::format("the device is idle for {} a step because {}{}{}",
                                 format_seconds(idle.seconds), stall.doing,
                                 idle.during.empty() ? "" : ", often in ", idle.during),
          .share = idle.seconds / device.seconds,
          .remedy = stall.remedy};
}

Finding synchronisation(const DeviceWork& device, const Profile& profile) {
  const double idle = idle_seconds(device, Idleness::synchronise);
  const auto reader = std::ranges::max_element(profile.operators, {}, &Operator::host_reads);
  const bool reads = reader != profile.operators.end() && reader->host_reads > 0;
  return {.kind = FindingKind::synchronisation,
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
  const bool pageable = device.pageable_seconds > device.copy_seconds / 4;
  return {
      .kind = FindingKind::copies,
      .message = fmt::format(
          "the device only copies for {} a step, and is idle for {} during or after a copy "
          "that blocks the host",
          format_seconds(device.copy_seconds), format_seconds(idle)),
      .share = (idle + device.copy_seconds) / device.seconds,
      .remedy = fmt::format(
          "{} Send less: make masks and constants on the device, and send images as uint8.",
          pageable ? "Copy from pinned memory without waiting: pin_memory=True in the "
                     "DataLoader, and .to(device, non_blocking=True)."
          : idle > device.copy_seconds / 4 ? "Copy with non_blocking=True."
                                           : "Copy on a stream of its own, beside the kernels."),
      .location = phase_location(profile, "transfer"),
      .lever = pageable ? "pinned_memory" : ""};
}

// A rank's time in collectives, beyond that of the rank with the least, is a wait for that rank.
Finding communication(const DeviceWork& device, const Measurement& measurement) {
  const double own = measurement.profile.value().traced.value().communication_seconds;
  double least = own;
  for (const auto& rank : measurement.ranks) least = std::min(least, rank.communication_seconds);
  const double exposed = std::max(0.0, device.exposed_seconds - (own - least));
  return {.kind = FindingKind::communication,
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
  const auto& profile = measurement.profile.value();
  // Moves the step by as much of `seconds` as the cause has, and returns what is left over.
  const auto shorten = [&](Idleness cause, double seconds) {
    if (std::ranges::count(device.idle, cause, &IdleTime::cause) == 0)
      device.idle.push_back({cause, 0, "other"});
    auto& idle = *std::ranges::find(device.idle, cause, &IdleTime::cause);
    const double taken = std::min(idle.seconds, seconds);
    idle.seconds -= taken;
    device.seconds -= taken;
    return seconds - taken;
  };
  if (!is_live(measurement)) {
    shorten(Idleness::host, profile.traced.value().profiler_seconds);
  } else {
    const double step = std::max(measurement.seconds.value(), device.busy_seconds);
    // A loader's queue is full when a trace begins, and a slowed host drains it late. So its stall
    // is taken from the long stretch that only a sampler watched.
    if (const auto& real = profile.undisturbed) {
      const auto data = std::ranges::find(real->phases, "data", &PhaseTime::name);
      const double stall =
          std::min(data == real->phases.end() ? 0 : data->seconds, step - device.busy_seconds);
      shorten(Idleness::loader, std::min(0.0, idle_seconds(device, Idleness::loader) - stall));
    }
    double excess = std::max(0.0, device.seconds - step);
    for (const auto cause :
         {Idleness::host, Idleness::queued, Idleness::synchronise, Idleness::copies,
          Idleness::blocking_launches, Idleness::allocator, Idleness::loader})
      excess = shorten(cause, excess);
    device.seconds = std::max(device.seconds, step);
  }
  std::erase_if(device.idle, [](const IdleTime& idle) { return idle.seconds <= 0; });
  std::ranges::stable_sort(device.idle, std::greater(), &IdleTime::seconds);
  return device;
}

double idle_seconds(const DeviceWork& device, Idleness cause) {
  return idle_for(device, cause).seconds;
}

std::vector<Finding> idle_findings(const Measurement& measurement) {
  const auto device = without_profiler(measurement);
  const auto& profile = measurement.profile.value();
  std::vector<Finding> findings;
  const auto add = [&](Finding finding, double least) {
    if (finding.share >= least && device.seconds > 0) findings.push_back(std::move(finding));
  };
  add(data_stall(device, profile), noticeable_wait);
  add(synchronisation(device, profile), noticeable_wait);
  add(host_bound(device, profile), is_live(measurement) ? noticeable_share : wide_gap);
  for (const auto& stall : stalls) add(stall_finding(stall, device), noticeable_wait);
  add(copies(device, profile), noticeable_share);
  add(communication(device, measurement), noticeable_share);
  return findings;
}

}  // namespace trainbench::inline analysis
