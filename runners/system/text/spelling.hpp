// Help for a name that was mistyped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainbench::inline sys {

// Returns "did you mean 'threshold'? The choices are ...", with the nearest of the names.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

}  // namespace trainbench::inline sys
