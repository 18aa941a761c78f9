// baselines/policy.json: thresholds and mutes for single cases.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

struct PolicyRule {
  std::string pattern;  // whole parts of a case id, in which * and ? are wildcards
  std::string metric;   // empty for every metric
  std::optional<double> threshold;
  bool mute = false;
  std::string reason;
  bool operator==(const PolicyRule&) const = default;
};

struct Policy {
  std::vector<PolicyRule> rules;
  // A change is judged by the stricter of these and its own, so it cannot loosen its own gate.
  std::optional<std::vector<PolicyRule>> base_rules;
  std::vector<std::string> notes;  // Each speaks of an expired rule, or of a key that is ignored.

  // Where several rules give a threshold, the last one wins.
  [[nodiscard]] double threshold(const std::string& id, const std::string& metric,
                                 double usual) const;
  // The reason, or nothing if the metric is not muted.
  [[nodiscard]] std::string muted(const std::string& id, const std::string& metric) const;
  // Whether a rule is about this very metric, and so asks for it to be held strictly.
  [[nodiscard]] bool names_metric(const std::string& id, const std::string& metric) const;
  // A sentence for each rule that does nothing. `other_ids` gives the cases that exist beyond
  // these, and is called only if a rule matches none of these.
  [[nodiscard]] std::vector<std::string> idle_rules(
      const std::vector<const CaseResult*>& cases,
      const std::function<std::vector<std::string>()>& other_ids) const;
};

// No file is an empty policy. `today` is YYYY-MM-DD; a rule holds through its expiry date.
Policy read_policy(const std::filesystem::path& baselines, const std::string& today);

}  // namespace trainbench::inline analysis
