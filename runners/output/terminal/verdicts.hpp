// The gate's answers, in the terminal.
#pragma once

#include "runners/output/messages/describe.hpp"
#include "runners/output/terminal/text.hpp"

namespace trainbench::inline output {

std::pair<std::string, Tone> verdict_cell(const CaseResult& result, const Verdicts& verdicts);

// Prints what the tables had no room for, the record's notes, and the outcome.
void print_outcome(const Record& record);

}  // namespace trainbench::inline output
