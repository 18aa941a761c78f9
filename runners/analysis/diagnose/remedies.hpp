// Remedies for a slow line that calls a known mistake. Slow lines are found without this list.
#pragma once

#include <string>
#include <string_view>

namespace trainbench::inline analysis {

// `clues` is the line's text, the library functions below it and its heaviest operator. Returns an
// empty string if no known mistake fits.
std::string remedy_for(std::string_view clues);

bool suggests_saving(std::string_view clues);

}  // namespace trainbench::inline analysis
