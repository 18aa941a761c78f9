// What to do after reading a record.
#pragma once

#include "runners/record/record.hpp"

namespace trainbench {

struct Advice {
  std::string text;
  std::string command;  // if there is one
};

// The most useful first. `path` is the record's, as its reader would type it.
std::vector<Advice> advice_for(const Record& record, const std::string& path);

}  // namespace trainbench
