#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Works out the exit status and its reasons from the record alone.
Outcome conclude(const Record& record);

}  // namespace trainbench::inline analysis
