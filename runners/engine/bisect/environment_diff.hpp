// What else has changed, where the two ends of a range are the same today.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline engine {

// Sentences. `then` holds what was measured when all was well, and `today` both ends as they are
// now.
std::vector<std::string> changes_outside_the_code(const Record& then, const Record& today);

}  // namespace trainbench::inline engine
