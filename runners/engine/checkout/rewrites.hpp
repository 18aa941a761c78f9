// Finds later commits that may have undone a commit by hand. Only a measurement can confirm it.
#pragma once

#include <string>
#include <vector>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {

// Returns the commits up to `last`, oldest first, that remove a line that `commit` added or restore
// one that it removed. A merge counts if it does so against any of its parents.
std::vector<std::string> rewrites_of(const Repository& repository, const std::string& commit,
                                     const std::string& last);

}  // namespace trainbench::inline engine
