// What a run has to account for. A pass starts from these cases, not from those that ran today.
#pragma once

#include "runners/analysis/gate/judge.hpp"
#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

// This machine's baselines for the plan's suites, or else the counts of another machine's. When
// every suite is selected, also the suites that this worker once had.
References stored_references(const std::filesystem::path& baselines, const Side& today,
                             const Selection& selection, const Plan& plan);

// The selected cases of live old code, with no figures yet.
References live_references(const Side& old, const Selection& selection);

// Whether the selection takes in this case, had the worker still offered it.
bool is_selected(const CaseResult& reference, const Selection& selection);

// Whether two origins' commands give the program the same variables and arguments, however they
// spell its path or its interpreter.
bool same_arguments(const Origin& then, const Side& today);

}  // namespace trainbench::inline engine
