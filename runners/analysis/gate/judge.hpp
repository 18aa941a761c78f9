// The one judge: verdicts for a case, whether its reference is stored, live or imported.
//
// It starts from what the reference holds. Each metric there gets a verdict, and one that the
// head's run lacks is `missing`, so nothing passes by disappearing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runners/analysis/gate/acceptances.hpp"
#include "runners/analysis/gate/nightly_noise.hpp"
#include "runners/analysis/gate/policy.hpp"
#include "runners/analysis/gate/rule.hpp"
#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// What a case is compared with.
struct Reference {
  CaseResult result;
  Origin origin;
  bool live = false;  // Nothing is stored, and the values come from the case's `base`.
};
using References = std::map<std::string, Reference>;  // The key is the case id.

References references_in(const Record& record);

// Returns the measurement that `head` is compared with.
const Measurement& reference_measurement(const Reference& reference, const CaseResult& head);

struct Gate {
  double threshold = default_threshold;
  std::size_t cases = 1;
  std::map<std::string, double> drift;             // The key is the suite.
  std::map<std::string, double> launch_deviation;  // Only calibrated suites have an entry.
  NoiseByCase learnt;  // What is known of a case itself replaces those two.
  Policy policy;
  std::vector<AcceptedChange> acceptances;
  bool same_training = false;  // A case has to train the same as its reference.

  [[nodiscard]] LearntNoise learnt_of(const CaseResult& head, const Environment& environment) const;
  [[nodiscard]] Rule time_rule(const CaseResult& head, const Environment& environment) const;
};

// Returns why two cases cannot be compared at all, or an empty string if they can.
std::string incomparability(const Measurement& head, const Measurement& before);

// The verdict on time, or on presence, comes first. `reference` is null for a case that only this
// run has.
std::vector<Verdict> judge(const CaseResult& head, const Environment& environment,
                           const Reference* reference, const Gate& gate);

// Sets what is reported beside a script's verdicts: its measured metrics and its training verdict.
void add_remarks(CaseResult& head, const Environment& environment, const Reference* reference,
                 const Gate& gate);

// Training is compared with the base as it ran today, or else with the stored measurement.
const Measurement& training_of(const Reference& reference, const CaseResult& head);

// Judges a case that the reference has, and that this run cannot compare with it.
Verdict judge_missing_case(const std::string& id, std::string why, const Gate& gate);

}  // namespace trainbench::inline analysis
