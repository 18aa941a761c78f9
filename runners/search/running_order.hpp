// Which levers to try, and which first, from the explanation of the script as it is.
#pragma once

#include "runners/protocol/protocol.hpp"
#include "runners/record/record.hpp"

namespace trainbench {

struct RunningOrder {
  std::vector<Offer> offers;
  std::vector<UntriedLever> untried;
};

// Levers that are `wanted` by name are tried whatever the explanation says, and no others are.
// Throws InputError for a name that is no lever's.
RunningOrder running_order(const std::vector<Offer>& offers, const CaseResult& profiled,
                           const std::vector<std::string>& wanted);

}  // namespace trainbench
