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

Side open_one(const Target& target, const TargetSet& target_set) {
  auto side = target_set.commit.empty()
                  ? target.open_head(target_set.setup, target_set.timeout)
                  : target.open_commit(target_set.commit, target_set.setup, target_set.timeout);
  update_fingerprint(side);
  if (target_set.machine) side.origin.environment.machine = *target_set.machine;
  return side;
}

}  // namespace

Side open_target(const TargetSet& target_set, const ProgressSink& sink) {
  if (target_set.machine) check_machine_name(*target_set.machine);
  const auto& target = *target_set.targets.front();
  if (const auto line = target.announcement(); !line.empty()) sink.say(line);
  return open_one(target, target_set);
}

std::vector<Part> open_parts(const TargetSet& target_set, Selection& selection,
                             const ProgressSink& sink) {
  std::vector<Part> parts;
  for (const auto& target : target_set.targets) {
    auto head = parts.empty() ? open_target(target_set, sink) : open_one(*target, target_set);
    if (selection.scale.empty()) selection.scale = usual_scale(head.origin.environment);
    target->narrow(parts.emplace_back(*target, parts.size(), std::move(head), selection).selection);
  }
  return parts;
}

std::string usual_scale(const Environment& environment) {
  return device_type(environment) == "cuda" ? "nightly" : "quick";
}

Plan plan_for(std::vector<Part>& parts) {
  std::vector<std::pair<Side*, Selection>> selected;
  selected.reserve(parts.size());
  for (auto& part : parts) selected.emplace_back(&part.head, part.selection);
  auto plan = make_plan(selected);
  if (plan.selected.empty()) {
    throw NoCaseMatches(
        "no case matches; `bench list --suite NAME` shows the ids that --filter sees");
  }
  return plan;
}

}  // namespace trainbench::inline engine
