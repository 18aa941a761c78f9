#include "runners/analysis/gate/policy.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ranges>
#include <sstream>

#include "runners/system/files/files.hpp"
#include "runners/system/text/json.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

struct WrittenRule {
  PolicyRule rule;
  std::string threshold;
  std::string expires;
  Settings unknown;
};

struct PolicyFile {
  std::vector<WrittenRule> rules;
  Settings unknown;
};

void fields(auto& field, WrittenRule& w) {
  field("case", w.rule.pattern, Presence::required);
  field("metric", w.rule.metric);
  field("threshold", w.threshold);
  field("mute", w.rule.mute);
  field("reason", w.rule.reason);
  field("expires", w.expires);
  field.others(w.unknown);
}

void fields(auto& field, PolicyFile& p) {
  field("rules", p.rules, Presence::required);
  field.others(p.unknown);
}

bool is_a_rule_field(const std::string& key) {
  return key == "case" || key == "metric" || key == "threshold" || key == "mute";
}

bool is_date(const std::string& text) {
  std::istringstream in(text);
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  char dash = 0;
  in >> year >> dash >> month >> dash >> day;
  return (std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day)).ok() &&
         text == fmt::format("{:04}-{:02}-{:02}", year, month, day);
}

// People type this file, and a misspelt field would silently change what the gate does.
void check(const WrittenRule& written) {
  const auto& name = written.rule.pattern;
  if (!written.unknown.empty()) {
    throw InputError(
        "the rule for {} has a field '{}'; the fields are case, metric, threshold, "
        "mute, reason and expires",
        name, written.unknown.begin()->first);
  }
  if (written.rule.reason.empty()) throw InputError("the rule for {} needs a reason", name);
  if (written.threshold.empty() && !written.rule.mute) {
    throw InputError(R"(the rule for {} does nothing; give it a threshold or "mute": true)", name);
  }
  if (!written.expires.empty() && !is_date(written.expires)) {
    throw InputError("expires takes a date as YYYY-MM-DD; got '{}'", written.expires);
  }
}

bool names(const PolicyRule& rule, const std::string& id) {
  return rule.pattern == id ||
         fnmatch(("*/" + rule.pattern + "/*").c_str(), ('/' + id + '/').c_str(), 0) == 0;
}

bool applies(const PolicyRule& rule, const std::string& id, const std::string& metric) {
  return (rule.metric.empty() || rule.metric == metric) && names(rule, id);
}

std::optional<double> threshold_in(const std::vector<PolicyRule>& rules, const std::string& id,
                                   const std::string& metric) {
  std::optional<double> found;
  for (const auto& rule : rules) {
    if (rule.threshold && applies(rule, id, metric)) found = rule.threshold;
  }
  return found;
}

bool names_metric_in(const std::vector<PolicyRule>& rules, const std::string& id,
                     const std::string& metric) {
  return std::ranges::any_of(
      rules, [&](const PolicyRule& rule) { return rule.metric == metric && names(rule, id); });
}

bool is_measured(const std::string& name) {
  return Metric{MetricKind::measured, name}.spec().better != Better::neither;
}

bool needs_a_rule(const std::string& name) {
  return is_measured(name) && !Metric{MetricKind::measured, name}.spec().gated;
}

bool has_metric(const CaseResult& result, const std::string& metric) {
  return metric.empty() || metric == Metric::presence().name_in_policy() ||
         usual_kind(metric) != MetricKind::counter || is_measured(metric) ||
         (metric == "training" && result.training) ||
         result.series.find({MetricKind::counter, metric}) != nullptr ||
         std::ranges::count(result.checks, metric, &CheckResult::name) > 0;
}

}  // namespace

double Policy::threshold(const std::string& id, const std::string& metric, double usual) const {
  const auto own = threshold_in(rules, id, metric);
  if (!base_rules) return own.value_or(usual);
  const auto base = threshold_in(*base_rules, id, metric);
  // Where only a rule gates a metric, a side with no such rule sets no limit.
  if (needs_a_rule(metric) &&
      names_metric_in(rules, id, metric) != names_metric_in(*base_rules, id, metric))
    return (names_metric_in(rules, id, metric) ? own : base).value_or(usual);
  return std::min(own.value_or(usual), base.value_or(usual));
}

std::string Policy::muted(const std::string& id, const std::string& metric) const {
  const auto mutes = [&](const PolicyRule& rule) { return rule.mute && applies(rule, id, metric); };
  const auto own = std::ranges::find_if(rules, mutes);
  if (own == rules.end()) return {};
  // A new rule that names such a metric and mutes it takes nothing from the base's gate.
  const bool gated_by_base =
      base_rules && (!needs_a_rule(metric) || names_metric_in(*base_rules, id, metric));
  return gated_by_base && std::ranges::none_of(*base_rules, mutes) ? "" : own->reason;
}

bool Policy::names_metric(const std::string& id, const std::string& metric) const {
  return names_metric_in(rules, id, metric) ||
         (base_rules && names_metric_in(*base_rules, id, metric));
}

std::vector<std::string> Policy::idle_rules(
    const std::vector<const CaseResult*>& cases,
    const std::function<std::vector<std::string>()>& other_ids) const {
  std::vector<std::string> notes;
  std::optional<std::vector<std::string>> others;
  for (const auto& rule : rules) {
    auto named = cases;
    std::erase_if(named, [&](const auto* result) { return !names(rule, result->id); });
    const auto lacks_metric = [&](const auto* result) {
      return result->status == Status::ok && !has_metric(*result, rule.metric);
    };
    if (named.empty()) {
      if (!others) others = other_ids();
      if (std::ranges::any_of(*others, [&](const auto& id) { return names(rule, id); })) continue;
      notes.push_back(fmt::format("The policy rule for {} matches no case, here or in a baseline.",
                                  rule.pattern));
    } else if (std::ranges::all_of(named, lacks_metric)) {
      const auto names = std::views::transform(&MetricSpec::name);
      auto judged = metrics::measured | std::views::filter([](const MetricSpec& spec) {
                      return is_measured(spec.name);
                    });
      notes.push_back(
          fmt::format("The policy rule for {} does nothing: its cases have no metric '{}'. Give "
                      "time, presence, {}, {} or a counter.",
                      rule.pattern, rule.metric, fmt::join(metrics::counts | names, ", "),
                      fmt::join(judged | names, ", ")));
    }
  }
  return notes;
}

Policy read_policy(const std::filesystem::path& baselines, const std::string& date) {
  const auto path = baselines / "policy.json";
  if (!std::filesystem::exists(path)) return {};
  const auto text = read_file(path);
  Policy policy;
  try {
    auto file = json_as<PolicyFile>(parse_json(text, true));
    for (const auto& [key, value] : file.unknown) {
      // Text may be a comment, but a list or an object is meant to do something.
      if (!value.starts_with('[') && !value.starts_with('{') && !is_a_rule_field(key)) continue;
      policy.notes.push_back(fmt::format(
          R"(The key "{}" of the policy is ignored. Put each rule in the list under "rules".)",
          key));
    }
    for (auto& written : file.rules) {
      check(written);
      auto& rule = written.rule;
      if (!written.threshold.empty()) {
        rule.threshold = parse_percentage(written.threshold, "threshold");
      }
      if (written.expires.empty() || date <= written.expires) {
        policy.rules.push_back(rule);
      } else {
        policy.notes.push_back(fmt::format("The policy rule for {} expired on {} (\"{}\").",
                                           rule.pattern, written.expires, rule.reason));
      }
    }
  } catch (const InputError& error) {
    throw InputError("{} is not a valid policy: {}", path.string(), error.what());
  }
  return policy;
}

}  // namespace trainbench::inline analysis
