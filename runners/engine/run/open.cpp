#include "runners/engine/run/open.hpp"

#include "runners/analysis/gate/baselines.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/system/process/interrupt.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {

void start_engine() {
  catch_interrupts();
  forget_hook_variables();
  offer_python_api();
}

namespace {

Side open_kind(const Target& kind, const TargetSet& target) {
  auto side = target.commit.empty() ? kind.open_today(target.setup, target.timeout)
                                    : kind.open_commit(target.commit, target.setup, target.timeout);
  update_fingerprint(side);
  if (target.machine) side.origin.environment.machine = *target.machine;
  return side;
}

}  // namespace

Side open_target(const TargetSet& target, const ProgressSink& sink) {
  if (target.machine) check_machine_name(*target.machine);
  const auto& kind = *target.kinds.front();
  if (const auto line = kind.announcement(); !line.empty()) sink.say(line);
  return open_kind(kind, target);
}

std::vector<Part> open_parts(const TargetSet& target, Selection& selection,
                             const ProgressSink& sink) {
  std::vector<Part> parts;
  for (const auto& kind : target.kinds) {
    auto today = parts.empty() ? open_target(target, sink) : open_kind(*kind, target);
    if (selection.scale.empty()) selection.scale = usual_scale(today.origin.environment);
    kind->narrow(parts.emplace_back(*kind, parts.size(), std::move(today), selection).selection);
  }
  return parts;
}

std::string usual_scale(const Environment& environment) {
  return device_type(environment) == "cuda" ? "nightly" : "quick";
}

Plan plan_for(std::vector<Part>& parts) {
  std::vector<std::pair<Side*, Selection>> selected;
  selected.reserve(parts.size());
  for (auto& part : parts) selected.emplace_back(&part.today, part.selection);
  auto plan = make_plan(selected);
  if (plan.selected.empty()) {
    throw NoCaseMatches(
        "no case matches; `bench list --suite NAME` shows the ids that --filter sees");
  }
  return plan;
}

}  // namespace trainbench::inline engine
