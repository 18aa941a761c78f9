// Parts of a record in words, shared by the terminal, the exports and the report.
#pragma once

#include <map>
#include <string>

#include "runners/model/record/record.hpp"
#include "runners/model/record/tally.hpp"

namespace trainbench::inline output {

using Verdicts = std::multimap<std::string, const Verdict*>;  // The key is the case id.
Verdicts verdicts_by_case(const Record& record);

// Returns whether there is more to say than a table's cell holds.
bool needs_attention(const Verdict& verdict);
// The verdict's case has a reference but no time to compare with, as when the base failed.
bool is_left_open(const Verdict& verdict);

// What became of a case, in a few words, and the verdict that they are about, if any.
struct Standing {
  std::string text;
  const Verdict* verdict = nullptr;
};
Standing standing_of(const CaseResult& result, const Verdicts& verdicts);

std::string verdict_text(const Verdict& verdict);  // "regressed 1.21x [1.18, 1.24], paired"
std::string interval_text(const std::optional<double>& low, const std::optional<double>& high);
std::string coverage_text(const Coverage& coverage);
std::string at_location(const std::string& location);  // ", at train.py:12", or nothing

// The whole run in one sentence: the outcome, how many cases it rests on, and the baseline's age.
std::string summary_sentence(const Record& record);

// Says what a step of a script is, and returns an empty string for any other case.
std::string step_text(const Measurement& result);

std::vector<std::string> rank_lines(const Measurement& result);

}  // namespace trainbench::inline output
