#include "runners/engine/run/project_thresholds.hpp"

namespace trainbench::inline engine {

void add_thresholds(Policy& policy, const JobThresholds& thresholds) {
  const auto add = [](std::vector<PolicyRule>& rules, const JobThresholds::ByMetric& shares) {
    for (const auto& [metric, share] : shares)
      rules.insert(rules.begin(), {.pattern = "*", .metric = metric, .threshold = share});
  };
  if (thresholds.base && !policy.base_rules) policy.base_rules = policy.rules;
  if (policy.base_rules) add(*policy.base_rules, thresholds.base.value_or(thresholds.own));
  add(policy.rules, thresholds.own);
}

}  // namespace trainbench::inline engine
