// Parts of the profiled step, as shares of it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline analysis {

// Says how much of a row counts, from 0 to 1. A predicate also works as a weight.
using OperatorWeight = std::function<double(const Operator&)>;

double phase_share(const Profile& profile, std::string_view phase);
std::string phase_location(const Profile& profile, std::string_view phase);

// Counts the operators' own time, plus the host's time between calls in proportion to their calls.
double operator_share(const Profile& profile, const OperatorWeight& weight);

OperatorWeight wasted(double Waste::* reason);

// Returns the row with the most weighted time. The profile must have a row.
Operator heaviest(const Profile& profile, const OperatorWeight& weight);

// Returns a lower confidence bound on a share that comes from samples of a script's stack. A short
// run has a few dozen, and a handful of those can fall in one place by chance.
double share_lower_bound(const Profile& profile, double share);

// The model's share is that of the forward and the backward pass.
double model_share(const Profile& profile);

// Any network runs matmuls, and the normalisations, activations and losses between them.
bool is_usual_arithmetic(const Operator& row);

}  // namespace trainbench::inline analysis
