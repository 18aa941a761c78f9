// Where a step's time goes, in words.
#pragma once

#include <string>
#include <vector>

#include "runners/analysis/diagnose/shares.hpp"
#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// "12 ms -> 15 ms (+3 ms)"
std::string time_change(double before, double after);

// "[16, 3, 32, 32] x [64, 3, 3, 3]"
std::string shapes_text(const Operator& row);

// The step's arithmetic rate over that of a large matrix product on the same device.
std::optional<double> share_of_matmul_rate(const CaseResult& result);

// " in encoder.layers.3.attn", or nothing.
std::string in_module(const Operator& row);

// Lines for people: the work, the rate, the phases, and the heaviest lines, modules and operators.
std::vector<std::string> breakdown(const CaseResult& result);

// What was looked for in this case, whether or not it was found.
std::string what_was_checked(const CaseResult& result);

}  // namespace trainbench::inline analysis
