// Which levers to try, and which first, from the explanation of the script as it is.
#pragma once

#include "runners/model/protocol/protocol.hpp"
#include "runners/model/record/record.hpp"

namespace trainbench::inline engine {

struct TrialPlan {
  std::vector<Suggestion> offers;
  std::vector<UntriedLever> untried;
};

// Levers that are `wanted` by name are tried whatever the explanation says, and no others are.
// Throws InputError for a name that is no lever's.
TrialPlan plan_trials(const std::vector<Suggestion>& offers, const CaseResult& profiled,
                      const std::vector<std::string>& wanted);

}  // namespace trainbench::inline engine
