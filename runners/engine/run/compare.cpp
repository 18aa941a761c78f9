#include "runners/engine/run/compare.hpp"

#include "runners/analysis/diagnose/difference.hpp"
#include "runners/analysis/gate/baselines.hpp"
#include "runners/analysis/gate/calibration.hpp"
#include "runners/analysis/gate/compare.hpp"
#include "runners/analysis/gate/merge.hpp"
#include "runners/analysis/results/result_files.hpp"
#include "runners/output/formats/outputs.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

Record read_side(const std::string& path) {
  std::vector<Record> records;
  for (const auto& file : result_files({path})) records.push_back(read_result_file(file));
  return pool_launches(std::move(records), path);
}

void add_causes(Record& compared, const Record& before) {
  std::map<std::string_view, std::array<const CaseResult*, 2>> sides;
  for (const auto& result : before.cases) sides[result.id][0] = &result;
  for (const auto& result : compared.cases) sides[result.id][1] = &result;
  for (auto& verdict : compared.verdicts) {
    if (verdict.decision != Decision::regressed) continue;
    const auto [base, now] = sides.at(verdict.id);
    verdict.cause = explain_difference(*base, *now, verdict.metric.name);
  }
}

void note_idle_rules(Record& compared, const Record& before, const Policy& policy,
                     const fs::path& baselines) {
  std::vector<const CaseResult*> cases;
  cases.reserve(compared.cases.size());
  for (const auto& result : compared.cases) cases.push_back(&result);
  const auto others = [&] {
    auto ids = BaselineStore(baselines).ids();
    for (const auto& result : before.cases) ids.push_back(result.id);
    return ids;
  };
  std::ranges::move(policy.idle_rules(cases, others), std::back_inserter(compared.notes));
}

}  // namespace

Record compare_files(const std::string& before_path, const std::string& after_path,
                     const GateOptions& options, const fs::path& out) {
  Gate gate{.threshold = options.threshold,
            .policy = read_policy(options.baselines, utc_now().substr(0, 10))};
  if (!out.empty())
    check_output(out, Output::record, result_files({before_path, after_path}), options.baselines);
  const auto before = read_side(before_path);
  auto after = read_side(after_path);
  const bool ours = !is_imported(before) && !is_imported(after);
  gate.cases = after.cases.size();
  for (const auto& result : after.cases) {
    const auto suite = suite_of(result.id);
    if (gate.drift.contains(suite)) continue;
    gate.drift[suite] = options.drift ? *options.drift
                        : ours        ? drift_for(options.baselines, after.environment, suite)
                                      : 0;
  }
  after.run = RunPlan{.against = abbreviate_home(before_path),
                      .baseline_date = before.date,
                      .threshold = gate.threshold,
                      .strict = options.strict,
                      .gaps = after.run.value_or(RunPlan{}).gaps};
  auto compared = compare(before, std::move(after), gate);
  add_causes(compared, before);
  note_idle_rules(compared, before, gate.policy, options.baselines);
  if (!out.empty()) write_record(out, compared);
  return compared;
}

Record merge_files(const std::vector<std::string>& shards, const fs::path& out,
                   const fs::path& baselines) {
  check_output(out, Output::record, {shards.begin(), shards.end()}, baselines);
  NamedRecords records;
  std::vector<std::string> absent;
  for (const auto& path : shards) {
    if (fs::exists(path)) {
      records.emplace_back(path, read_record(path));
    } else {
      absent.push_back(path);
    }
  }
  // If more files are named than the run has shards, an absent one is a typo and not a lost shard.
  const auto expected = records.empty() ? 0 : records.front().second.run.value_or(RunPlan{}).shards;
  if (!absent.empty() && std::ssize(shards) > expected) {
    throw InputError("cannot read {}: there is no such file", absent.front());
  }
  auto merged = merge(records);
  write_record(out, merged);
  return merged;
}

}  // namespace trainbench::inline engine
