#include "runners/engine/run/jobs.hpp"

#include <algorithm>
#include <ranges>

#include "runners/analysis/gate/merge.hpp"
#include "runners/analysis/gate/outcome.hpp"
#include "runners/engine/run/open.hpp"
#include "runners/output/formats/outputs.hpp"
#include "runners/system/process/interrupt.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

constexpr const char* not_yet = "has not run";

Argv gaps_of(const Settings& lost) {
  Argv gaps;
  for (const auto& [name, why] : lost) gaps.push_back(fmt::format("the job {} {}", name, why));
  return gaps;
}

Record as_one(const NamedRecords& parts, const Settings& lost, const Argv& arguments) {
  auto whole = join(parts);
  whole.date = parts.front().second.date;
  auto& plan = whole.run.value();
  plan.arguments = arguments;
  std::ranges::transform(plan.arguments, plan.arguments.begin(), abbreviate_home);
  std::map<std::string, std::size_t> order;
  for (const auto& [name, part] : parts) {
    for (const auto& result : part.cases) {
      plan.jobs[name].push_back(result.id);
      order.emplace(result.id, order.size());
    }
  }
  std::ranges::stable_sort(whole.cases, {},
                           [&](const CaseResult& one) { return order.at(one.id); });
  std::ranges::move(gaps_of(lost), std::back_inserter(plan.gaps));
  whole.complete = whole.complete && std::ranges::count(std::views::values(lost), not_yet) == 0;
  whole.outcome = conclude(whole);
  return whole;
}

void check_distinct(const NamedRecords& parts, const std::string& name, const Record& record) {
  for (const auto& [other, part] : parts) {
    for (const auto& result : record.cases) {
      if (std::ranges::count(part.cases, result.id, &CaseResult::id) == 0) continue;
      throw InputError("it measures {}, as the job {} does; give {} a filter or other axes",
                       result.id, other, name);
    }
  }
}

}  // namespace

SavedRun run_jobs(const NamedRequests& jobs, const Argv& arguments, const ProgressSink& sink) {
  auto path = jobs.front().second.out;
  if (path.empty()) path = new_record_path("run");
  Settings lost;
  std::vector<std::filesystem::path> inputs;
  for (const auto& [name, request] : jobs) {
    std::ranges::move(inputs_of(request.target_set), std::back_inserter(inputs));
    lost[name] = not_yet;
  }
  auto first = jobs.front().second;
  first.out = path;
  check_record_path(first);
  check_output(path, Output::record, inputs, first.gate.baselines);
  const ScratchFolder scratch;
  NamedRecords parts;
  // Saving takes longer as the record grows, so saves are spaced out to bound their share of a run.
  constexpr int rest_between_saves = 20;
  auto next_save = Clock::now();
  const auto save = [&] {
    const auto began = Clock::now();
    if (!parts.empty()) write_record(path, as_one(parts, lost, arguments));
    next_save = Clock::now() + rest_between_saves * (Clock::now() - began);
  };
  for (auto [name, request] : jobs) {
    sink.say(fmt::format("Job {}:", name));
    request.out = scratch.path() / (name + ".json");
    request.invocation.arguments.clear();
    request.gate.runs = jobs.size();
    try {
      auto record = run(request, sink).record;
      check_distinct(parts, name, record);
      parts.emplace_back(name, std::move(record));
      lost.erase(name);
    } catch (const NoCaseMatches&) {
      lost[name] = "has no case that matches";
      if (std::ranges::any_of(arguments,
                              [](const auto& word) { return word.starts_with("--filter"); }))
        lost.erase(name);
    } catch (const InputError& error) {
      lost[name] = abbreviate_home(fmt::format("could not be run: {}", error.what()));
    } catch (const Interrupted&) {
      save();
      throw;
    }
    if (Clock::now() >= next_save) save();
  }
  save();
  if (parts.empty() && lost.empty()) throw NoCaseMatches("no case of any job matches --filter");
  if (parts.empty()) throw InputError("{}", fmt::join(gaps_of(lost), "\n"));
  return {.record = as_one(parts, lost, arguments), .path = path};
}

}  // namespace trainbench::inline engine
