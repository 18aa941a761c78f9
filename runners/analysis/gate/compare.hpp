// Judges saved results against each other: our records, and files imported from other tools.
#pragma once

#include "runners/analysis/gate/judge.hpp"

namespace trainbench::inline analysis {

// Merges the files of a folder into one record, in which each case has the launches of them all.
// Throws InputError, naming `folder`, if they measured different things.
Record pool_launches(std::vector<Record> records, const std::string& folder);

// Returns `after`, with the verdicts and the outcome of comparing it with `before`.
Record compare(const Record& before, Record after, const Gate& gate);

std::string unfinished_reference(const std::string& name);

}  // namespace trainbench::inline analysis
