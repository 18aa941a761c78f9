// Where a step's time goes, in words.
#pragma once

#include <string>
#include <vector>

#include "runners/analysis/diagnose/shares.hpp"
#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Gives "12 ms -> 15 ms (+3 ms)".
std::string time_change(double before, double after);

// Gives "[16, 3, 32, 32] x [64, 3, 3, 3]".
std::string shapes_text(const Operator& row);

// Returns the step's FLOP/s over those of a large matmul on the same device.
std::optional<double> share_of_matmul_rate(const CaseResult& result);

// Gives " in encoder.layers.3.attn", or an empty string.
std::string in_module(const Operator& row);

// Describes the work, the FLOP/s, the phases, and the heaviest lines, modules and operators.
std::vector<std::string> breakdown(const CaseResult& result);

// Lists what was looked for in this case, whether or not it was found.
std::string what_was_checked(const CaseResult& result);

}  // namespace trainbench::inline analysis
