// An edit moves the lines below it, so the two sides' lines are matched by their text.
#include "runners/analysis/diagnose/slowed_line.hpp"

#include <algorithm>
#include <ranges>

#include "runners/analysis/diagnose/breakdown.hpp"

namespace trainbench::inline analysis {
namespace {

// These are shares of the whole slowdown. One profile is a noisy sample, so an unchanged line has
// to show more than one that was edited, or that does more work.
constexpr double share_for_a_changed_line = 0.2;
constexpr double share_for_any_line = 0.6;

struct LineCost {
  double seconds = 0;
  double calls = 0;
  double flops = 0;
  std::map<std::string, double> places;  // Lines that read the same keep their own seconds.
};
// The key is a file and a line's text.
using LineCosts = std::map<std::pair<std::string, std::string>, LineCost>;

LineCosts line_costs(const Profile& profile, double step) {
  LineCosts costs;
  const auto charge = [&](const std::string& place, double seconds, double calls, double flops) {
    const auto source = profile.sources.find(place);
    if (source == profile.sources.end()) return;
    auto& cost = costs[{place.substr(0, place.rfind(':')), source->second}];
    cost.seconds += seconds * step / profile.seconds;
    cost.calls += calls;
    cost.flops += flops;
    cost.places[place] += seconds;
  };
  for (const auto& row : profile.operators) charge(row.location, row.seconds, row.calls, row.flops);
  for (const auto& row : profile.functions) charge(row.location, row.seconds, 0, 0);
  // A job with no operators to observe, as in JAX or plain Python, has only its sampled lines.
  if (costs.empty() && profile.undisturbed) {
    for (const auto& line : profile.undisturbed->lines) charge(line.location, line.seconds, 0, 0);
  }
  return costs;
}

}  // namespace

std::optional<SlowedLine> slowed_line(const Measurement& before, const Measurement& after,
                                      std::optional<double> time_ratio) {
  const auto has_lines = [](const Measurement& side) {
    return side.profile && side.profile->seconds > 0 && !side.profile->sources.empty();
  };
  if (!has_lines(before) || !has_lines(after) || time_ratio.value_or(1) <= 1) return std::nullopt;
  const double step = after.seconds.value_or(after.profile.value().seconds);
  const double base_step = step / time_ratio.value();
  const auto base_costs = line_costs(before.profile.value(), base_step);

  std::optional<SlowedLine> slowed;
  double clearest = 1;
  for (const auto& [line, cost] : line_costs(after.profile.value(), step)) {
    const auto found = base_costs.find(line);
    const auto base = found == base_costs.end() ? LineCost{} : found->second;
    const bool changed = found == base_costs.end() || cost.calls > 1.01 * base.calls ||
                         cost.flops > 1.01 * base.flops;
    const double clarity = (cost.seconds - base.seconds) / (step - base_step) /
                           (changed ? share_for_a_changed_line : share_for_any_line);
    if (clarity <= clearest) continue;
    clearest = clarity;
    const auto& place =
        std::ranges::max_element(cost.places, {}, [](auto& entry) { return entry.second; })->first;
    slowed = {.location = place,
              .text = fmt::format("line {}, `{}`: {}", place, line.second,
                                  time_change(base.seconds, cost.seconds))};
  }
  return slowed;
}

}  // namespace trainbench::inline analysis
