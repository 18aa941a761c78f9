// Finds the cases that a run has to account for, so that a case cannot pass by vanishing.
#pragma once

#include "runners/analysis/gate/judge.hpp"
#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

// Returns this machine's baselines for the plan's suites, or else the counts of another machine's.
// When every suite is selected, the suites that this worker once had are included.
References stored_references(const std::filesystem::path& baselines, const Side& head,
                             const Selection& selection, const Plan& plan);

// Returns the selected cases of live old code, with no measurements yet.
References live_references(const Side& base, const Selection& selection);

// Returns whether the selection would include this case if the worker still offered it.
bool is_selected(const CaseResult& reference, const Selection& selection);

// Returns whether two origins' commands give the program the same variables and arguments, however
// they spell its path or its interpreter.
bool same_arguments(const Origin& then, const Side& head);

}  // namespace trainbench::inline engine
