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
  std::string pattern;  // It matches whole parts of a case id, with * and ? as wildcards.
  std::string metric;   // An empty name matches every metric.
  std::optional<double> threshold;
  bool mute = false;
  std::string reason;
  bool operator==(const PolicyRule&) const = default;
};

struct Policy {
  std::vector<PolicyRule> rules;
  // A change is judged by the stricter of these and its own, so it cannot loosen its own gate.
  std::optional<std::vector<PolicyRule>> base_rules;
  std::vector<std::string> notes;  // Each reports an expired rule or an ignored key.

  [[nodiscard]] Policy at_base() const { return {.rules = base_rules.value_or(rules)}; }

  // Where several rules give a threshold, the last one wins.
  [[nodiscard]] double threshold(const std::string& id, const std::string& metric,
                                 double usual) const;
  // Returns the reason for the mute, or an empty string if the metric is not muted.
  [[nodiscard]] std::string muted(const std::string& id, const std::string& metric) const;
  // Returns whether a rule names this very metric, and so asks for it to be held strictly.
  [[nodiscard]] bool names_metric(const std::string& id, const std::string& metric) const;
  // Returns a sentence for each rule that does nothing. `other_ids` gives the cases that exist
  // beyond these, and is called only if a rule matches none of these.
  [[nodiscard]] std::vector<std::string> idle_rules(
      const std::vector<const CaseResult*>& cases,
      const std::function<std::vector<std::string>()>& other_ids) const;
};

// A missing file is an empty policy. `date` is YYYY-MM-DD; a rule holds through its expiry date.
Policy read_policy(const std::filesystem::path& baselines, const std::string& date);

}  // namespace trainbench::inline analysis
