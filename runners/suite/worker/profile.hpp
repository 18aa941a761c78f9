#pragma once

#include <utility>

#include "runners/suite/suite.hpp"

namespace trainbench {

// Builds the case afresh, warms it and profiles one window of steps.
std::pair<Work, Profile> profile_case(const Case& c);

}  // namespace trainbench
