// Prints a record for people. This shows what the record says and decides nothing.
#pragma once

#include <string>

#include "runners/model/record/record.hpp"

namespace trainbench::inline output {

// Gives "cpu: AMD EPYC, 2 threads, LibTorch 2.10.0, data: ...".
std::string environment_line(const Environment& environment);

void print_results(const Record& record);
// Prints the results of a bisection or a tuning.
void print_chapters(const Record& record);
// `stake` replaces the words on what share of a step it costs.
void print_finding(const Finding& finding, int indent, const std::string& stake = {});

}  // namespace trainbench::inline output
