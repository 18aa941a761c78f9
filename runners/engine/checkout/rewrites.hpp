// Which later commits may have undone a commit by hand. Only a measurement can say that one did.
#pragma once

#include <string>
#include <vector>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {

// Those up to `last` that take out a line that `commit` added, or put back one that it took out.
// A merge counts if it does so to any of its parents. Oldest first.
std::vector<std::string> rewrites_of(const Repository& repository, const std::string& commit,
                                     const std::string& last);

}  // namespace trainbench::inline engine
