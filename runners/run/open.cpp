#include "runners/run/open.hpp"

#include "runners/gate/baselines.hpp"
#include "runners/process/interrupt.hpp"
#include "runners/text/error.hpp"
#include "runners/versions/installation.hpp"

namespace trainbench {

void start_engine() {
  catch_interrupts();
  forget_hook_variables();
  offer_python_api();
}

namespace {

Side open_kind(const Kind& kind, const Target& target) {
  auto side = target.commit.empty() ? kind.open_today(target.setup, target.timeout)
                                    : kind.open_commit(target.commit, target.setup, target.timeout);
  update_fingerprint(side);
  if (target.machine) side.origin.environment.machine = *target.machine;
  return side;
}

}  // namespace

Side open_target(const Target& target, const Narrator& narrator) {
  if (target.machine) check_machine_name(*target.machine);
  const auto& kind = *target.kinds.front();
  if (const auto line = kind.announcement(); !line.empty()) narrator.say(line);
  return open_kind(kind, target);
}

std::vector<Part> open_parts(const Target& target, Selection& selection, const Narrator& narrator) {
  std::vector<Part> parts;
  for (const auto& kind : target.kinds) {
    auto today = parts.empty() ? open_target(target, narrator) : open_kind(*kind, target);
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

}  // namespace trainbench
