#include "runners/analysis/diagnose/findings.hpp"

#include <algorithm>

#include "runners/analysis/diagnose/antipatterns.hpp"
#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/questions.hpp"
#include "runners/analysis/diagnose/ranks.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double near_matmul_rate = 0.30;
constexpr double noticeable_start_seconds = 10;

Found slow_start(const CaseResult& result) {
  if (result.job_steps == 0 || !result.seconds) return {};
  const double once = value_of(result, metrics::setup).value_or(0) +
                      value_of(result, metrics::first_step).value_or(0);
  const double steady = *result.seconds * static_cast<double>(result.job_steps);
  if (once <= std::max(steady, noticeable_start_seconds)) return {};
  return Finding{
      .kind = "slow_start",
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
  if (!rate || *rate < near_matmul_rate) return {};
  return Finding{
      .kind = "compute_bound",
      .message = fmt::format("the step runs at {} of the rate of a large matmul on this device",
                             format_percentage(*rate)),
      .share = operator_share(*result.profile, [](const Operator& row) { return row.flops > 0; }),
      .remedy = "Only less arithmetic, lower precision or a faster device will help much."};
}

}  // namespace

std::vector<Finding> find_causes(const CaseResult& result) {
  if (!result.profile || result.profile->seconds <= 0 || result.profile->counts_only) return {};
  const auto& profile = *result.profile;
  const bool traced = traced_device(result) != nullptr;
  // Growth comes first, because a longer job pays more for it than these steps did.
  auto findings = growth_findings(profile);
  const auto growing = std::ssize(findings);
  const auto add = [&](Findings more) { std::ranges::move(more, std::back_inserter(findings)); };
  add(antipatterns(profile));
  add(wasted_compute(profile));
  add(resource_problems(result));
  add(overheads(result, findings));
  traced ? add(device_findings(result)) : keep(findings, wait_for_data(result), 0);
  std::stable_sort(findings.begin() + growing, findings.end(),
                   [](const Finding& a, const Finding& b) { return a.share > b.share; });
  add_straggler(result, findings);
  keep(findings, slow_start(result), 0);  // It goes last: its share is of the whole job.
  if (findings.empty()) keep(findings, compute_bound(result), 0);
  if (findings.empty() && traced) keep(findings, busy_device(result), 0);
  for (auto& finding : findings) {
    finding.id = result.id;
    finding.share = std::min(finding.share, 1.0);
    if (const auto source = profile.sources.find(finding.location); source != profile.sources.end())
      finding.source = source->second;
  }
  return findings;
}

}  // namespace trainbench::inline analysis
