// `bench` decides how long to measure, so that every kind of worker gets the same effort.
#pragma once

#include "runners/model/protocol/catalogue.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {

// Fills in the durations that each scale leaves open.
void fill_default_durations(SuiteSpec& suite);

// Returns the time that a suite's undecided cases may take, unless the user gives a budget.
Seconds usual_budget(const SuiteSpec& suite, const std::string& scale, std::size_t cases);

// Returns a suite's weight when a budget is shared out. A small suite counts as a dozen cases.
double weight_of(std::size_t cases);

}  // namespace trainbench::inline engine
