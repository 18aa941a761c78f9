// A step is no unit of work once a change alters how much data it holds. The two sides are then
// compared on equal amounts of data.
#pragma once

#include "runners/analysis/stats/launches.hpp"
#include "runners/model/record/measurement.hpp"

namespace trainbench::inline analysis {

// Returns the data in one of the head's steps over that in one of the base's. It is exactly 1
// unless the batch, the accumulation or the updates for each sample have surely changed.
double data_ratio(const Measurement& head, const Measurement& base);

// Returns all the data that the head's launches covered over all that the base's did.
double covered_data_ratio(const Measurement& head, const Measurement& base);

// Pairs the launches by their time for equal amounts of data.
Pairs paired_times(const Measurement& head, const Measurement& base);

}  // namespace trainbench::inline analysis
