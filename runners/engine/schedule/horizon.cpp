#include "runners/engine/schedule/horizon.hpp"

namespace trainbench::inline engine {
namespace {

// Two pairs of launches this long fill the default budget.
constexpr Seconds furthest_by_default{75};
// The rest of a given allowance is kept for the starts of the pair that would confirm a failure.
constexpr double share_of_allowance = 0.75;

}  // namespace

bool follows_further(const Outlook& outlook, Seconds left) {
  const bool given = left < Seconds::max() / 1e9;
  const auto furthest = given ? share_of_allowance * (outlook.spent + left) : furthest_by_default;
  if (outlook.spent >= furthest) return false;
  return outlook.spent < horizon || outlook.awaits_segment ||
         (outlook.length && *outlook.length < furthest);
}

}  // namespace trainbench::inline engine
