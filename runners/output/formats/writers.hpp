// A record in other tools' formats. Names and messages stay text in every one.
#pragma once

#include <string>

#include "runners/model/record/record.hpp"

namespace trainbench::inline output {

// Gives the outcome, the causes and the cases, for a pull request or a job summary.
std::string markdown_text(const Record& record);

// Each case becomes a test.
std::string junit_text(const Record& record);

// Each case becomes a row.
std::string csv_text(const Record& record);

// Gives Google Benchmark's JSON, with one row for each case that has a time.
std::string gbench_text(const Record& record);

// Gives each case's profiled step as one process in a Chrome trace, which Perfetto opens.
std::string trace_text(const Record& record);

// Gives the record without its profiles' operators and timelines, which are nine tenths of it.
std::string brief_text(const Record& record);

}  // namespace trainbench::inline output
