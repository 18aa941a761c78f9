// What a record's verdicts add up to. Every headline and summary counts with this.
#pragma once

#include <cstddef>
#include <string_view>

#include "runners/model/record/record.hpp"

namespace trainbench::inline schema {

bool fails_the_run(const Verdict& verdict);
// A finding fails the run, and does not merely follow from another verdict that does.
bool is_a_finding(const Verdict& verdict);
// Returns whether the verdict, unless muted, fails the run or keeps it from being judged.
bool blocks_a_pass(const Verdict& verdict);
// Returns whether the run was gated on a base commit or on the folder of baselines.
bool has_acceptable_reference(const Record& record);
bool can_be_accepted(const Verdict& verdict, const Record& record);
bool is_judged(const Verdict& verdict);

// Each field counts cases.
struct Tally {
  std::size_t train_differently = 0;
  std::size_t judged = 0;  // Something is decided, and the rest is too unless it regressed.
  std::size_t regressed = 0;
  std::size_t undecided = 0;
  std::size_t muted = 0;
  std::size_t accepted = 0;
  std::size_t timed = 0;    // Their time has a verdict.
  std::size_t ungated = 0;  // Their time had nothing to compare with.
};
bool trains_differently(const CaseResult& result);

Tally tally_of(const Record& record);

// Returns a sentence, after a space, for each thing that makes a pass worth less than it sounds.
std::string caveats_of(const Record& record);

// How much a run with exit status 0 has shown. Only the last may be called a pass.
enum class GateCoverage { nothing, undecided, counts, time };
GateCoverage gate_coverage_of(const Tally& tally);

}  // namespace trainbench::inline schema
