// What to do after reading a record.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline output {

struct Advice {
  std::string text;
  std::string command;
};

// Returns the verdict to advise on, with time before other metrics, or null if none fails the run.
const Verdict* worst_regression(const Record& record);

// The most useful advice comes first. `path` is the record's, as its reader would type it.
std::vector<Advice> advice_for(const Record& record, const std::string& path);

// Returns nothing if `bench accept` would refuse the record.
std::optional<Advice> acceptance_advice(const Record& record, const std::string& path);

}  // namespace trainbench::inline output
