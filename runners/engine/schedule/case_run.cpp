#include "runners/engine/schedule/case_run.hpp"

#include <algorithm>

#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::string_view kill_warning = "a launch was killed, and was started again";
constexpr std::string_view unpaired_warning = "not paired, because the old code failed: ";

void drop_launches(Measurement& side) {
  side.launches.clear();
  side.turn_seconds.clear();
  side.turn_steps.clear();
  side.series = {};
  side.job = {};
  side.checksum.clear();
  side.coverage.reset();
  side.seconds = side.low = side.high = std::nullopt;
}

void end_with(Measurement& side, const Fault& fault, const SuiteSpec& suite) {
  side.status = fault.status;
  side.message = abbreviate_home(fault.message);
  side.status_expected = fault.status == Status::out_of_memory && suite.may_run_out_of_memory;
  drop_launches(side);
}

}  // namespace

void CaseRun::pair_with(Side& side, const Measurement& reference) {
  unpair();
  drop_launches(result);
  base = &side;
  runs_sequentially |= !side.handshake.pausable || !side.handshake.fits_twice;
  result.base = {.time_gated = reference.time_gated,
                 .key = reference.key,
                 .conditions = reference.conditions,
                 .step = reference.step};
}

void CaseRun::unpair() {
  base = nullptr;
  base_inspected = false;
  result.base.reset();
  std::erase_if(result.warnings,
                [](const std::string& text) { return text.starts_with(unpaired_warning); });
}

void CaseRun::cover_like(const Measurement& reference) {
  if (steps_covered(reference) == 0) return;
  follows = reference.job.followed;
  (follows && has_ended(reference) ? known_end : steps) = steps_covered(reference);
}

bool CaseRun::forgives(const Fault& fault) {
  if (!fault.killed || std::ranges::count(result.warnings, kill_warning) > 0) return false;
  result.warnings.emplace_back(kill_warning);
  return true;
}

void CaseRun::fail(Arm arm, const Fault& fault) {
  auto& side = measurement(arm);
  const auto timed = std::pair(side.launches, side.turn_seconds);
  end_with(side, fault, *suite);
  side.checks.insert(side.checks.end(), fault.checks.begin(), fault.checks.end());
  if (arm == Arm::head) {
    std::erase(result.warnings, kill_warning);
    if (result.base) drop_launches(*result.base);
    return;
  }
  base = nullptr;
  // Its turns may already have shown a slowdown, unless it was not doing the work.
  if (fault.status != Status::invalid) std::tie(side.launches, side.turn_seconds) = timed;
  if (result.status == Status::ok)
    result.warnings.push_back(std::string(unpaired_warning) + side.message);
}

}  // namespace trainbench::inline engine
