// Explains a slowdown that no commit caused, when both ends of a range are equally fast today.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline engine {

// Returns a sentence for each change outside the code. `then` holds the measurements from before
// the slowdown, and `head` those of both ends now.
std::vector<std::string> changes_outside_the_code(const Record& then, const Record& head);

}  // namespace trainbench::inline engine
