// Passes over the bulk of a JSON text many times faster than a parser could.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace trainbench::inline sys {

// Returns the text with the named members emptied, where they are arrays or objects. It checks
// nothing, and leaves what is malformed to the parser.
std::string with_members_emptied(std::string_view text, const std::set<std::string_view>& names);

}  // namespace trainbench::inline sys
