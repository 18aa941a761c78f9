#include "runners/engine/tune/trial_plan.hpp"

#include <algorithm>
#include <ranges>

#include "runners/analysis/diagnose/findings.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {
namespace {

constexpr double least_share_worth_a_try = 0.03;

double share_of(const std::vector<std::string>& phases, const Profile& profile) {
  double seconds = 0;
  for (const auto& phase : profile.phases)
    seconds += std::ranges::count(phases, phase.name) > 0 ? phase.seconds : 0;
  return profile.phases.empty() ? 1 : seconds / profile.seconds;
}

}  // namespace

TrialPlan plan_trials(const std::vector<Suggestion>& suggestions, const CaseResult& profiled,
                      const std::vector<std::string>& wanted) {
  for (const auto& name : wanted) {
    if (std::ranges::count(suggestions, name, &Suggestion::name) > 0) continue;
    throw InputError("--lever takes one of {}; got '{}'",
                     fmt::join(suggestions | std::views::transform(&Suggestion::name), ", "), name);
  }
  const auto findings = find_causes(profiled);
  TrialPlan order;
  std::multimap<double, Suggestion, std::greater<>> by_promise;
  for (const auto& suggestion : suggestions) {
    const bool named = std::ranges::count(wanted, suggestion.name) > 0;
    if (!named && !wanted.empty()) continue;
    const bool called_for = std::ranges::any_of(findings, [&](const Finding& finding) {
      return finding.lever == suggestion.name ||
             std::ranges::count(suggestion.findings, enum_name(finding.kind)) > 0;
    });
    const double share = share_of(suggestion.phases, profiled.profile.value());
    if (!suggestion.why_inapplicable.empty()) {
      order.untried.push_back({suggestion.name, suggestion.why_inapplicable});
    } else if (named || called_for ||
               (!suggestion.phases.empty() && share >= least_share_worth_a_try)) {
      by_promise.emplace((called_for ? 1 : 0) + share * suggestion.saving, suggestion);
    } else if (suggestion.phases.empty()) {
      order.untried.push_back({suggestion.name, "no finding calls for it"});
    } else {
      order.untried.push_back({suggestion.name, fmt::format("what it shortens is {} of the step",
                                                            format_percentage(share))});
    }
  }
  std::ranges::copy(std::views::values(by_promise), std::back_inserter(order.suggestions));
  return order;
}

}  // namespace trainbench::inline engine
