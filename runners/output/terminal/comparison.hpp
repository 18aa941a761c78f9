#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline output {

// Prints the result of `bench compare`: old and new times side by side, and the outcome.
void print_comparison(const Record& record);

}  // namespace trainbench::inline output
