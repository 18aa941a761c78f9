// Decides how far to follow a script for which no number of steps was asked.
//
// A job is followed to its end or to the horizon, whichever comes first. Beyond the horizon it goes
// on only for something that is in sight: its first evaluation or checkpoint, or its end.
#pragma once

#include <cstdint>
#include <optional>

#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {

inline constexpr Seconds horizon{30};

// Describes the side that is furthest from being done.
struct Outlook {
  Seconds spent{};                // Its turns have taken this long.
  bool awaits_segment = false;    // Its source evaluates or saves, and it has not yet.
  std::optional<Seconds> length;  // Its whole loop is expected to take this long.
};

// `left` is what the budget still allows each side, or Seconds::max() under the default budget.
bool follows_further(const Outlook& outlook, Seconds left);

}  // namespace trainbench::inline engine
