// The first steps of every command that launches something.
#pragma once

#include "runners/run/request.hpp"

namespace trainbench {

// Readies this process to start workers and git, and to be interrupted. Call it before making a
// Kind.
void start_engine();

// One of a target's kinds, opened, and what is selected of it.
struct Part {
  const Kind& kind;
  std::size_t number;
  Side today;
  Selection selection;
};

// Of the first kind.
Side open_target(const Target& target, const Narrator& narrator = {});

// Fills in the usual scale.
std::vector<Part> open_parts(const Target& target, Selection& selection, const Narrator& narrator);

std::string usual_scale(const Environment& environment);

struct NoCaseMatches : InputError {
  using InputError::InputError;
};

// Throws NoCaseMatches for a selection that holds no case.
Plan plan_for(std::vector<Part>& parts);

}  // namespace trainbench
