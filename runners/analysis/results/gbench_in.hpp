// Reads the JSON of any Google Benchmark release.
#pragma once

#include "runners/model/record/record.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline analysis {

// Google Benchmark writes NaN and Infinity bare, which is not JSON.
std::string with_null_for_non_numbers(std::string text);

// A file becomes one launch, whose samples are the repetitions. A case's name is its id.
Record record_from_gbench(const JsonIn& json);

}  // namespace trainbench::inline analysis
