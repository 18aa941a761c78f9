#include "runners/model/protocol/catalogue.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "runners/system/text/error.hpp"

namespace trainbench::inline schema {
namespace {

constexpr int largest_number = 1'000'000;

// Returns the value as case ids spell it ("08" is "8"), or nothing if the axis does not take it.
std::optional<std::string> accepted(const AxisSpec& axis, const std::string& value) {
  if (!axis.choices.empty()) {
    return std::ranges::count(axis.choices, value) > 0 ? std::optional(value) : std::nullopt;
  }
  int number = 0;
  const char* const end = value.data() + value.size();
  const auto parsed = std::from_chars(value.data(), end, number);
  if (parsed.ptr != end || number < 1 || number > largest_number) return std::nullopt;
  return std::to_string(number);
}

std::vector<std::string> values_of(const AxisSpec& axis, const ScaleSpec& scale,
                                   const AxisValues& chosen) {
  const auto given = chosen.find(axis.name);
  if (given == chosen.end()) {
    return scale.values.contains(axis.name) ? scale.values.at(axis.name) : axis.choices;
  }
  std::vector<std::string> values;
  std::set<std::string> seen;
  for (const auto& text : given->second) {
    const auto value = accepted(axis, text);
    if (value && seen.insert(*value).second) values.push_back(*value);
  }
  return values;
}

int number_on(const std::string& axis, const CaseKey& key) {
  int number = 0;
  if (const auto found = key.axes.find(axis); found != key.axes.end()) {
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), number);
  }
  return number;
}

}  // namespace

bool matches(const Settings& axes, const Settings& pattern) {
  return std::ranges::includes(axes, pattern);
}

std::string case_id(const SuiteSpec& suite, const Settings& axes) {
  auto id = suite.name;
  for (const auto& axis : suite.axes)
    id += (axis.verbatim ? "/" : "/" + axis.name + "=") + axes.at(axis.name);
  return id;
}

const ScaleSpec& scale_of(const SuiteSpec& suite, const std::string& scale) {
  if (!suite.scales.contains(scale)) {
    throw InputError("suite {} has no scale '{}'; choose from {}", suite.name, scale,
                     fmt::join(std::views::keys(suite.scales), ", "));
  }
  return suite.scales.at(scale);
}

const SuiteSpec& suite_named(const std::vector<SuiteSpec>& suites, const std::string& name) {
  const auto found = std::ranges::find(suites, name, &SuiteSpec::name);
  if (found == suites.end()) {
    throw InputError("there is no suite '{}'; choose from {}", name,
                     fmt::join(suites | std::views::transform(&SuiteSpec::name), ", "));
  }
  return *found;
}

AxisValues parse_axes(const std::vector<std::string>& arguments) {
  AxisValues chosen;
  for (const auto& argument : arguments) {
    const auto equals = argument.find('=');
    if (equals == std::string::npos) {
      throw InputError("--axis takes NAME=V1,V2, as in batch=4,16; got '{}'", argument);
    }
    std::vector<std::string> values;
    boost::split(values, argument.substr(equals + 1), boost::is_any_of(","));
    auto& all = chosen[boost::trim_copy(argument.substr(0, equals))];
    for (const auto& value : values) all.push_back(boost::trim_copy(value));
  }
  return chosen;
}

void check_axes(const std::vector<SuiteSpec>& suites, const AxisValues& chosen) {
  std::map<std::string, std::vector<const AxisSpec*>> known;
  for (const auto& suite : suites) {
    for (const auto& axis : suite.axes) known[axis.name].push_back(&axis);
  }
  for (const auto& [name, values] : chosen) {
    if (!known.contains(name)) {
      throw InputError("the selected suites have no axis '{}'; choose from {}", name,
                       fmt::join(std::views::keys(known), ", "));
    }
    for (const auto& value : values) {
      const auto takes = [&](const AxisSpec* axis) { return accepted(*axis, value).has_value(); };
      if (std::ranges::any_of(known[name], takes)) continue;
      std::vector<std::string> choices;
      for (const auto* axis : known[name]) {
        choices.insert(choices.end(), axis->choices.begin(), axis->choices.end());
      }
      if (choices.empty()) {
        throw InputError("axis {} takes whole numbers from 1 to {}; got '{}'", name, largest_number,
                         value);
      }
      throw InputError("axis {} has no value '{}'; choose from {}", name, value,
                       fmt::join(choices, ", "));
    }
  }
}

std::vector<CaseKey> expand(const SuiteSpec& suite, const std::string& scale,
                            const AxisValues& chosen) {
  const auto& spec = scale_of(suite, scale);
  std::vector<CaseKey> cases{{.suite = suite.name, .scale = scale}};
  for (const auto& axis : suite.axes) {
    const auto values = values_of(axis, spec, chosen);
    if (cases.size() * values.size() > max_cases) {
      throw InputError(
          "a run holds at most {} cases and {} would have {} or more; "
          "give --axis fewer values",
          max_cases, suite.name, cases.size() * values.size());
    }
    std::vector<CaseKey> wider;
    for (const auto& partial : cases) {
      for (const auto& value : values) wider.emplace_back(partial).axes[axis.name] = value;
    }
    cases = std::move(wider);
  }
  for (const auto& pattern : spec.omit) {
    const auto named = [&](const auto& setting) { return chosen.contains(setting.first); };
    if (std::ranges::any_of(pattern, named)) continue;
    std::erase_if(cases, [&](const CaseKey& key) { return matches(key.axes, pattern); });
  }
  return cases;
}

std::vector<Contrast> contrasts_among(const SuiteSpec& suite, const std::vector<CaseKey>& cases) {
  const std::set<CaseKey> present(cases.begin(), cases.end());
  std::vector<Contrast> contrasts;
  for (const auto& spec : suite.contrasts) {
    std::set<int> swept;
    for (const auto& key : cases) swept.insert(number_on(spec.sweep, key));
    for (const auto& subject : cases) {
      if (!matches(subject.axes, spec.subject)) continue;
      auto reference = subject;
      if (const auto at = swept.find(number_on(spec.sweep, subject)); at != swept.begin()) {
        reference.axes[spec.sweep] = std::to_string(*std::prev(at));
      }
      for (const auto& [axis, value] : spec.reference) reference.axes[axis] = value;
      if (reference == subject || !present.contains(reference)) continue;
      contrasts.push_back(
          {.subject = case_id(suite, subject.axes),
           .reference = case_id(suite, reference.axes),
           .reported = matches(subject.axes, spec.reported_for) ? spec.reported : std::nullopt});
    }
  }
  return contrasts;
}

}  // namespace trainbench::inline schema
