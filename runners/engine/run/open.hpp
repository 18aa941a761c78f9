// Every command that launches something begins with these steps.
#pragma once

#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

// Readies this process to start workers and git, and to be interrupted. Call it before making a
// Target.
void start_engine();

// A part is one Target of the run, with the head opened and its cases selected.
struct Part {
  const Target& target;
  std::size_t number;
  Side head;
  Selection selection;
};

// Opens the head of the first Target in the set.
Side open_target(const TargetSet& target_set, const ProgressSink& sink = {});

// Fills in the usual scale.
std::vector<Part> open_parts(const TargetSet& target_set, Selection& selection,
                             const ProgressSink& sink);

std::string usual_scale(const Environment& environment);

struct NoCaseMatches : InputError {
  using InputError::InputError;
};

// Throws NoCaseMatches for a selection that holds no case.
Plan plan_for(std::vector<Part>& parts);

}  // namespace trainbench::inline engine
