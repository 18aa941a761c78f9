#include "runners/engine/schedule/plan.hpp"

#include <algorithm>
#include <numeric>

#include <boost/pending/disjoint_sets.hpp>

#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

std::vector<const SuiteSpec*> selected_suites(const Side& side, const Selection& selection) {
  std::vector<const SuiteSpec*> suites;
  for (const auto& name : selection.suites) {
    const auto* suite = &suite_named(side.handshake.suites, name);
    if (std::ranges::count(suites, suite) == 0) suites.push_back(suite);
  }
  if (selection.suites.empty()) {
    for (const auto& suite : side.handshake.suites) suites.push_back(&suite);
  }
  std::vector<SuiteSpec> specs(suites.size());
  std::ranges::transform(suites, specs.begin(), [](const SuiteSpec* suite) { return *suite; });
  check_axes(specs, selection.axes);
  return suites;
}

std::string process_of(const SuiteSpec& suite, const CaseKey& key) {
  std::string process;
  for (const auto& axis : suite.axes) {
    if (axis.process_wide) process += key.axes.at(axis.name) + '/';
  }
  return process;
}

void assign_groups(Plan& plan) {
  std::map<std::string, std::size_t> index;
  for (const auto& case_run : plan.case_runs) index.emplace(case_run.result.id, index.size());
  boost::disjoint_sets_with_storage<> sets(plan.case_runs.size());
  for (const auto& contrast : plan.contrasts) {
    sets.union_set(index.at(contrast.subject), index.at(contrast.reference));
  }
  std::map<std::size_t, std::size_t> numbers;
  for (std::size_t i = 0; i < plan.case_runs.size(); ++i) {
    plan.case_runs[i].group = numbers.emplace(sets.find_set(i), numbers.size()).first->second;
  }
}

// Each group goes to the shard that has the fewest cases so far.
void keep_shard(Plan& plan, const Selection& selection) {
  std::map<std::size_t, std::size_t> sizes;
  for (const auto& case_run : plan.case_runs) ++sizes[case_run.group];
  std::vector<std::size_t> loads(selection.shards);
  std::set<std::size_t> kept;
  for (const auto& [group, size] : sizes) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += size;
    if (lightest - loads.begin() == selection.shard - 1) kept.insert(group);
  }
  std::erase_if(plan.case_runs,
                [&](const CaseRun& case_run) { return !kept.contains(case_run.group); });
}

}  // namespace

CaseResult blank_result(const Side& side, const SuiteSpec& suite, const CaseKey& key) {
  const auto& scale = scale_of(suite, key.scale);
  CaseResult result{.id = case_id(suite, key.axes)};
  result.time_gated = scale.time_gated;
  result.key = key;
  result.step = side.handshake.step;
  result.step_name = side.handshake.step_name;
  result.conditions = scale.sizes;
  result.conditions["scale"] = key.scale;
  result.conditions["version"] = std::to_string(suite.version);
  if (suite.uses_data) result.conditions["data"] = side.data.fingerprint;
  for (const auto& axis : suite.axes) {
    const auto label = axis.labels.find(key.axes.at(axis.name));
    if (label == axis.labels.end()) continue;
    result.label += (result.label.empty() ? "" : "; ") + label->second;
  }
  return result;
}

namespace {

void add_cases(Plan& plan, Side& side, const Selection& selection) {
  for (const auto* suite : selected_suites(side, selection)) {
    auto keys = expand(*suite, selection.scale, selection.axes);
    std::erase_if(keys,
                  [&](const CaseKey& key) { return !selection.filter(case_id(*suite, key.axes)); });
    const auto by_default = expand(*suite, selection.scale);
    const std::set<CaseKey> defaults(by_default.begin(), by_default.end());
    for (const auto& key : keys) {
      auto& case_run = plan.case_runs.emplace_back(
          CaseRun{.result = blank_result(side, *suite, key),
                  .suite = suite,
                  .head = &side,
                  .process = process_of(*suite, key),
                  .runs_sequentially = !side.handshake.pausable || !side.handshake.fits_twice});
      case_run.result.custom = !defaults.contains(key);
      plan.selected.insert(case_run.result.id);
    }
    if (plan.case_runs.size() > max_cases) {
      throw InputError("a run holds at most {} cases and this selects {} or more; select fewer",
                       max_cases, plan.case_runs.size());
    }
    std::ranges::move(contrasts_among(*suite, keys), std::back_inserter(plan.contrasts));
    if (std::ranges::count(plan.suites, suite->name, &SuiteHeading::name) > 0) continue;
    plan.suites.push_back({.name = suite->name,
                           .question = suite->question,
                           .scale = selection.scale,
                           .timed = suite->timed,
                           .note = scale_of(*suite, selection.scale).note});
  }
}

}  // namespace

Plan make_plan(const std::vector<std::pair<Side*, Selection>>& parts) {
  Plan plan;
  for (const auto& [side, selection] : parts) add_cases(plan, *side, selection);
  std::string everything;
  for (const auto& case_run : plan.case_runs) {
    everything += fmt::format("{} {}\n", case_run.result.id, case_run.result.conditions);
    const auto& first = plan.case_runs.front();
    if (case_run.head != first.head)
      plan.contrasts.push_back({.subject = case_run.result.id, .reference = first.result.id});
  }
  plan.fingerprint = digest(everything);
  assign_groups(plan);
  keep_shard(plan, parts.front().second);
  return plan;
}

}  // namespace trainbench::inline engine
