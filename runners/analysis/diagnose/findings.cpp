#include "runners/analysis/diagnose/findings.hpp"

#include <algorithm>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/detectors.hpp"
#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/kernel_findings.hpp"
#include "runners/analysis/diagnose/ranks.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double near_matmul_rate = 0.5;
constexpr double noticeable_start_seconds = 10;

Found slow_start(const CaseResult& result) {
  if (result.job_steps == 0 || !result.seconds) return {};
  const double once = value_of(result, metrics::setup).value_or(0) +
                      value_of(result, metrics::first_step).value_or(0);
  const double steady = *result.seconds * static_cast<double>(result.job_steps);
  if (once <= std::max(steady, noticeable_start_seconds)) return {};
  return Finding{
      .kind = FindingKind::slow_start,
      .message = fmt::format("set-up and the first step take {}, and all {} other steps {}",
                             format_seconds(once), result.job_steps, format_seconds(steady)),
      .share = once / (once + steady),
      .remedy = "Cache what set-up builds, or compare steady steps and not whole jobs."};
}

// The profile is the late rank's, so what it shows is why that rank is late.
void add_straggler(const CaseResult& result, Findings& findings) {
  auto found = straggler(result.ranks, noticeable_lag * (result.launches.empty() ? 2 : 1));
  if (!found) return;
  if (result.profile.value().rank == found->rank) {
    for (auto& finding : findings) finding.rank = found->rank;
    if (!findings.empty() && findings.front().share > found->share / 2) {
      found->location = findings.front().location;
      found->share = std::max(found->share, findings.front().share);
    }
  }
  const auto smaller = [&](const Finding& other) { return other.share <= found->share; };
  findings.insert(std::ranges::find_if(findings, smaller), std::move(*found));
}

Found compute_bound(const CaseResult& result) {
  const auto rate = share_of_matmul_rate(result);
  if (!rate || *rate < near_matmul_rate || traced_device(result) != nullptr) return {};
  return Finding{
      .kind = FindingKind::compute_bound,
      .message = fmt::format("the step runs at {} of the rate of a large matmul on this device",
                             format_percentage(*rate)),
      .share = operator_share(*result.profile, [](const Operator& row) { return row.flops > 0; }),
      .remedy = "Only less arithmetic, lower precision or a faster device will help much."};
}

// A detector runs only on a case that has the evidence that it reads.
enum class Needs {
  operators,      // Any profile has them.
  dataflow,       // The observer followed each result to where it is used.
  stack_samples,  // Some steps ran at their usual speed, under a sampler.
  host_only,      // The stack was sampled, and there is no device.
  no_trace,
  trace,
};

bool has(const CaseResult& result, Needs needs) {
  const auto& profile = result.profile.value();
  const bool sampled = profile.undisturbed && profile.undisturbed->seconds > 0;
  switch (needs) {
    case Needs::dataflow:
      return profile.waste && !profile.operators.empty();
    case Needs::stack_samples:
      return sampled;
    case Needs::host_only:
      return sampled && !profile.device;
    case Needs::no_trace:
      return traced_device(result) == nullptr;
    case Needs::trace:
      return traced_device(result) != nullptr;
    default:
      return true;
  }
}

struct Detector {
  Needs needs;
  double least_share;
  Findings (*detect)(const CaseResult& result, const Findings& known);
};

// Lets a detector take only what it reads, and return one finding or several.
template <auto Detect>
Findings using_only_its_part(const CaseResult& result, const Findings& /*known*/) {
  auto found = [&] {
    if constexpr (std::invocable<decltype(Detect), const Profile&>) {
      return Detect(result.profile.value());
    } else {
      return Detect(result);
    }
  }();
  if constexpr (std::same_as<decltype(found), Found>) {
    return found ? Findings{*found} : Findings{};
  } else {
    return found;
  }
}

template <auto Detect>
constexpr Detector detector(Needs needs, double least_share = 0) {
  return {needs, least_share, using_only_its_part<Detect>};
}

// Padding or repeated work would inflate the scores too, and a trace sizes attention better.
Findings unfused_attention(const CaseResult& result, const Findings& known) {
  const bool has_other_cause = std::ranges::any_of(known, [](const Finding& finding) {
    using enum FindingKind;
    return std::ranges::count(std::array{float64, slow_precision, padding, repeated_work,
                                         recomputation, repeated_backward},
                              finding.kind) > 0;
  });
  if (has_other_cause || traced_device(result) != nullptr) return {};
  return using_only_its_part<attention_in_pieces>(result, known);
}

constexpr std::array detectors{
    detector<repeated_batches>(Needs::operators),
    detector<host_reads>(Needs::operators),
    detector<op_loop>(Needs::operators),
    detector<evaluation_in_step>(Needs::operators),
    detector<upscaled_input>(Needs::operators),
    detector<mixed_layout>(Needs::operators),
    detector<garbage_collection>(Needs::operators),
    detector<slow_precision>(Needs::dataflow, worthwhile),
    detector<padding>(Needs::dataflow, worthwhile),
    detector<unused_gradients>(Needs::dataflow, worthwhile),
    detector<repeated_work>(Needs::dataflow, worthwhile),
    detector<recomputation>(Needs::dataflow, worthwhile),
    detector<repeated_backward>(Needs::dataflow, worthwhile),
    detector<discarded_results>(Needs::dataflow, worthwhile),
    detector<denormals>(Needs::dataflow, worthwhile),
    Detector{Needs::dataflow, 2 * worthwhile, unfused_attention},
    detector<recompilation>(Needs::stack_samples, worthwhile),
    detector<doubtful_settings>(Needs::stack_samples),
    detector<competing_thread>(Needs::stack_samples, worthwhile),
    detector<tiny_batch>(Needs::host_only, worthwhile),
    Detector{Needs::stack_samples, 0, overheads},
    detector<wait_for_data>(Needs::no_trace),
    detector<idle_findings>(Needs::trace),
    detector<kernel_findings>(Needs::trace),
};

}  // namespace

// `host_bound` is the idle time that no cause was found for, so a cause of like size comes first.
double weight_of(const Finding& finding) {
  return finding.share * (finding.kind == FindingKind::host_bound ? 0.75 : 1);
}

std::vector<Finding> find_causes(const CaseResult& result) {
  if (!result.profile || result.profile->seconds <= 0 || result.profile->counts_only) return {};
  const auto& profile = *result.profile;
  // Growth comes first, because a longer job pays more for it than these steps did.
  auto findings = growth_findings(profile);
  const auto growing = std::ssize(findings);
  for (const auto& [needs, least_share, detect] : detectors) {
    if (!has(result, needs)) continue;
    for (auto& found : detect(result, findings)) {
      // A trace may show again what the live launch has shown, which knows the line too.
      const bool repeats =
          needs == Needs::trace && std::ranges::count(findings, found.kind, &Finding::kind) > 0;
      if (!repeats) keep(findings, std::move(found), least_share);
    }
  }
  std::ranges::stable_sort(findings.begin() + growing, findings.end(), std::greater(), weight_of);
  add_straggler(result, findings);
  keep(findings, slow_start(result), 0);  // It goes last: its share is of the whole job.
  if (findings.empty()) keep(findings, compute_bound(result), 0);
  if (findings.empty() && has(result, Needs::trace)) keep(findings, near_the_floor(result), 0);
  for (auto& finding : findings) {
    finding.id = result.id;
    finding.share = std::min(finding.share, 1.0);
    if (const auto source = profile.sources.find(finding.location); source != profile.sources.end())
      finding.source = source->second;
  }
  return findings;
}

}  // namespace trainbench::inline analysis
