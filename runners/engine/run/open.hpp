// The first steps of every command that launches something.
#pragma once

#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

// Readies this process to start workers and git, and to be interrupted. Call it before making a
// Target.
void start_engine();

// One of a target's kinds, opened, and what is selected of it.
struct Part {
  const Target& kind;
  std::size_t number;
  Side today;
  Selection selection;
};

// Of the first kind.
Side open_target(const TargetSet& target, const ProgressSink& sink = {});

// Fills in the usual scale.
std::vector<Part> open_parts(const TargetSet& target, Selection& selection,
                             const ProgressSink& sink);

std::string usual_scale(const Environment& environment);

struct NoCaseMatches : InputError {
  using InputError::InputError;
};

// Throws NoCaseMatches for a selection that holds no case.
Plan plan_for(std::vector<Part>& parts);

}  // namespace trainbench::inline engine
