// Decides when one launch's work counts are not enough to go on.
#pragma once

#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Returns whether the case would fail on a count that may only be chance.
bool needs_recount(const Measurement& head, const std::vector<Verdict>& verdicts);

// Whether old code, run again, does the work that its baseline did. If it does not, something
// that it uses has changed, and it would hide a slowdown that both sides share.
struct Repetition {
  bool needs_recount = false;
  std::string difference;
};
Repetition repetition_of(const Measurement& replay, const Measurement& stored);

}  // namespace trainbench::inline analysis
