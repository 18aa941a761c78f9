// Says how much of their jobs a record's verdicts rest on.
#pragma once

#include <string>

#include "runners/model/record/record.hpp"

namespace trainbench::inline schema {

// Gives "the whole job: set-up, 449 steps, 3 evaluations and 3 checkpoints", or what was covered of
// it and what was not reached. It is empty for a case that is no script.
std::string job_coverage_text(const Measurement& result);

// Returns the sentences that every headline ends with, each after a space.
std::string job_headline(const Record& record);

}  // namespace trainbench::inline schema
