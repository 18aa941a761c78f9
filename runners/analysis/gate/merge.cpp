#include "runners/analysis/gate/merge.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "runners/analysis/gate/outcome.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

// Returns everything on which the shards of one run must agree.
Settings identity(const std::string& name, const Record& record) {
  if (!record.run || record.origins.empty()) {
    throw InputError("{} was not written by `bench run`, so it is no shard", name);
  }
  const auto& run = *record.run;
  const auto& origin = record.origins.begin()->second;
  const auto& environment = record.environment;
  return {{"cases", run.selection},
          {"shards", std::to_string(run.shards)},
          {"machine", environment.machine},
          {"device", device_type(environment)},
          {"libtorch", environment.libtorch},
          // Each host of a job array may have built the same commit for itself.
          {"code", origin.commit.empty() || origin.dirty ? origin.worker_cache_key : origin.commit},
          {"against", run.against},
          {"threshold", format_percentage(run.threshold)},
          {"drift", run.drift ? format_percentage(*run.drift) : "usual"},
          {"require", std::string(enum_name(run.require))},
          {"strict", run.strict ? "on" : "off"}};
}

// Each shard loads only what its own cases need. A commit vouches for all of that.
Settings files_of(const Record& shard) {
  const auto& origin = shard.origins.begin()->second;
  auto files = origin.inputs;
  if (origin.commit.empty() || origin.dirty)
    files.insert(shard.run->sources.begin(), shard.run->sources.end());
  return files;
}

// A shard that found no baseline passes by itself, and the whole would then pass over its cases.
// Under --strict or --require, the merged record says that it could not judge instead.
void check_all_were_gated(const NamedRecords& shards) {
  const auto suites = [](const auto& shard) { return shard.second.run->baselined.size(); };
  const auto& [least, most] = std::ranges::minmax_element(shards, {}, suites);
  const auto& run = least->second.run.value();
  if (suites(*least) == suites(*most) || run.strict || run.require != Evidence::none) return;
  throw InputError(
      "{} was gated on baselines that {} did not use; run every shard with the same baselines",
      most->first, least->first);
}

void doubt_other_baselines(Record& whole, const NamedRecords& shards) {
  std::set<std::string> references;
  for (const auto& [name, shard] : shards) references.insert(shard.run->reference);
  references.erase("");
  if (references.size() < 2) return;
  const std::string doubt = "the shards were not all gated on the same baselines";
  whole.notes.push_back("Warning: " + doubt + ".");
  auto& run = whole.run.value();
  if (run.strict || run.require != Evidence::none) run.gaps.push_back(doubt);
}

// The whole can seem to have evidence that a part lacked, so each part's doubts are kept.
void keep_doubts(Record& whole, const std::string& name, const Record& part) {
  const auto outcome = part.outcome ? *part.outcome : conclude(part);
  if (outcome.exit == static_cast<int>(Exit::passed)) return;
  const auto said = conclude(whole).problems;
  const std::set<std::string_view> known(said.begin(), said.end());
  if (!whole.run) whole.run.emplace();
  for (const auto& problem : outcome.problems) {
    if (!known.contains(problem))
      whole.run->gaps.push_back(fmt::format("in {}, {}", name, problem));
  }
  if (outcome.problems.empty()) whole.run->gaps.push_back(name + " did not pass");
}

}  // namespace

Record join(const NamedRecords& parts) {
  auto whole = parts.back().second;
  if (parts.size() == 1 && whole.outcome) return whole;
  for (auto part = parts.begin(); part + 1 != parts.end(); ++part)
    append_record(whole, part->second);
  for (const auto& [name, part] : parts) keep_doubts(whole, name, part);
  whole.outcome = conclude(whole);
  return whole;
}

Record merge(const NamedRecords& shards) {
  const auto& [first_name, first] = shards.front();
  const auto expected = identity(first_name, first);
  std::map<std::int64_t, const std::pair<std::string, Record>*> by_number;
  Settings files;
  for (const auto& shard : shards) {
    const auto& [name, record] = shard;
    if (const auto differ = differences(expected, identity(name, record)); !differ.empty()) {
      throw InputError("{} and {} are not shards of one run ({})", first_name, name,
                       fmt::join(differ, "; "));
    }
    if (const auto differ = conflicts(files, files_of(record)); !differ.empty()) {
      throw InputError("{} is no shard of the same run as those before it: they differ in {}", name,
                       fmt::join(differ, ", "));
    }
    files.merge(files_of(record));
    if (const auto [other, added] = by_number.emplace(record.run->shard, &shard); !added) {
      throw InputError("{} and {} are both shard {}; give each shard once", other->second->first,
                       name, record.run->shard);
    }
  }

  check_all_were_gated(shards);

  Record merged{.date = first.date, .environment = first.environment, .run = first.run};
  merged.run->shard = merged.run->shards = 1;
  merged.run->shard_arguments = std::exchange(merged.run->arguments, {});
  merged.run->sources.clear();
  for (const auto& [number, shard] : by_number) {
    const auto& record = shard->second;
    merged.date = std::min(merged.date, record.date);
    append_record(merged, record);
  }
  for (std::int64_t number = 1; number <= first.run->shards; ++number) {
    if (by_number.contains(number)) {
      const auto& record = by_number.at(number)->second;
      keep_doubts(merged, fmt::format("shard {}/{}", number, first.run->shards), record);
    } else {
      merged.complete = false;
      merged.run->gaps.push_back(fmt::format(
          "shard {0}/{1} is missing; run it with --shard {0}/{1} and give its record too", number,
          first.run->shards));
    }
  }
  doubt_other_baselines(merged, shards);
  merged.outcome = conclude(merged);
  return merged;
}

}  // namespace trainbench::inline analysis
