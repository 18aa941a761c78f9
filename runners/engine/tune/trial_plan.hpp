// Chooses which levers to try, and in what order, from the findings on the unchanged script.
#pragma once

#include "runners/model/protocol/protocol.hpp"
#include "runners/model/record/record.hpp"

namespace trainbench::inline engine {

struct TrialPlan {
  std::vector<Suggestion> suggestions;
  std::vector<UntriedLever> untried;
};

// Levers that are `wanted` by name are tried whatever the findings say, and no others are. Throws
// InputError for a name that is no lever's.
TrialPlan plan_trials(const std::vector<Suggestion>& suggestions, const CaseResult& profiled,
                      const std::vector<std::string>& wanted);

}  // namespace trainbench::inline engine
