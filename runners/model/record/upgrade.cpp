#include "runners/model/record/upgrade.hpp"

namespace trainbench::inline schema {
namespace {

void upgrade_side(Measurement& side, bool is_script) {
  for (auto& series : side.series.all) {
    if (series.launches.empty()) series.launches = {series.value};
  }
  for (auto& segment : side.job.segments) {
    if (segment.launches.empty()) segment.launches = {segment.seconds};
  }
  if (auto* device = side.profile && side.profile->device ? &*side.profile->device : nullptr;
      device != nullptr && device->busy_seconds == 0) {
    device->busy_seconds = device->seconds;
    for (const auto& idle : device->idle) device->busy_seconds -= idle.seconds;
  }
  // The first release knew no other kind of step, and counted the very steps that it timed.
  if (is_script && side.step.empty() && side.status == Status::ok) side.step = "optimizer";
  if (side.counted || !side.profile || !side.profile->coverage) return;
  side.counted = {side.profile->coverage->first, side.profile->coverage->steps()};
  if (!side.coverage) side.coverage = side.profile->coverage;
}

// The first release named the commit only in the run's reference.
void upgrade_verdict(Verdict& verdict, const RunPlan& run) {
  constexpr std::string_view lead = "commit ";
  if (verdict.decision == Decision::regressed && verdict.reference_commit.empty() &&
      run.against_live_code && run.against.starts_with(lead))
    verdict.reference_commit = run.against.substr(lead.size());
}

}  // namespace

void upgrade(Record& record) {
  for (auto* results : {&record.cases, &record.pending}) {
    for (auto& result : *results) {
      const bool is_script = suite_of(result.id) == "script";
      upgrade_side(result, is_script);
      if (result.base) upgrade_side(*result.base, is_script);
      // Another program may write only the fields of the contract.
      auto& origin = record.origins[result.origin];
      if (origin.environment.device.empty()) origin.environment = record.environment;
    }
  }
  const auto run = record.run.value_or(RunPlan{});
  for (auto& verdict : record.verdicts) upgrade_verdict(verdict, run);
}

}  // namespace trainbench::inline schema
