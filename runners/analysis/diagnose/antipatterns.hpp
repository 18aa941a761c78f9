// Known mistakes that show in the operators alone, and so in any worker's profile.
#pragma once

#include "runners/analysis/diagnose/questions.hpp"

namespace trainbench::inline analysis {

Findings antipatterns(const Profile& profile);

// Finds a data stall in a case whose device, if it has one, was not traced.
Found wait_for_data(const CaseResult& result);

}  // namespace trainbench::inline analysis
