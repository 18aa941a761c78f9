// A record in other tools' formats. Names and messages stay text in every one.
#pragma once

#include <string>

#include "runners/model/record/record.hpp"

namespace trainbench::inline output {

// For a pull request or a job summary: the outcome, the causes, and the cases.
std::string markdown_text(const Record& record);

// A test for each case.
std::string junit_text(const Record& record);

// A row for each case.
std::string csv_text(const Record& record);

// Google Benchmark's JSON, with one row for each case that has a time.
std::string gbench_text(const Record& record);

// The profiled step of each case as Chrome trace events, which Perfetto opens: a process a case.
std::string trace_text(const Record& record);

// The record without its profiles' operators and timelines, which are nine tenths of it.
std::string brief_text(const Record& record);

}  // namespace trainbench::inline output
