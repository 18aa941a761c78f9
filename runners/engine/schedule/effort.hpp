// How hard to measure. `bench` decides this, so that every kind of worker gets the same.
#pragma once

#include "runners/model/protocol/catalogue.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {

// Fills in the durations that each scale leaves open.
void settle_effort(SuiteSpec& suite);

// The time that a suite's undecided cases may take, unless the user gives a budget.
Seconds usual_budget(const SuiteSpec& suite, const std::string& scale, std::size_t cases);

// How a budget is shared between suites. A small one counts as a dozen cases.
double weight_of(std::size_t cases);

}  // namespace trainbench::inline engine
