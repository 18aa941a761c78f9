// Parts of the profiled step, as shares of it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline analysis {

// How much of a row counts, from 0 to 1. A test that returns a bool is one too.
using OperatorWeight = std::function<double(const Operator&)>;

double phase_share(const Profile& profile, std::string_view phase);
std::string phase_location(const Profile& profile, std::string_view phase);

// The operators' own time, plus the host's time between calls in proportion to their calls.
double operator_share(const Profile& profile, const OperatorWeight& weight);

OperatorWeight wasted(double Waste::* reason);

// The row with the most weighted time. The profile must have one.
Operator heaviest(const Profile& profile, const OperatorWeight& weight);

// The forward and the backward pass.
// The least that a share may be, given that it comes from samples of a script's stack. A short run
// has a few dozen, and a handful of those can fall in one place by chance.
double sure_share(const Profile& profile, double share);

double model_share(const Profile& profile);

std::int64_t values_in(const Shape& shape);

// What any network runs: products, and the normalisations, activations and losses between them.
bool is_usual_arithmetic(const Operator& row);

}  // namespace trainbench::inline analysis
