// The cure for a slow line, where what it calls is a known mistake. Finding it needs none of these.
#pragma once

#include <string>
#include <string_view>

namespace trainbench::inline analysis {

// `clues` is the line's text, the libraries' functions below it and its heaviest operator.
// Nothing if no known mistake fits.
std::string remedy_for(std::string_view clues);

bool suggests_saving(std::string_view clues);

}  // namespace trainbench::inline analysis
