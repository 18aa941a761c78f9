#include "runners/analysis/gate/outcome.hpp"

#include <algorithm>
#include <set>

#include "runners/model/record/coverage.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

using Lines = std::vector<std::string>;

void add_case_problems(const Record& record, Lines& failures, Lines& doubts) {
  for (const auto& result : record.cases) {
    const auto earlier = failures.size();
    for (const auto& check : result.checks) {
      if (check.passed != check.expected_to_fail) continue;
      failures.push_back(fmt::format("{} {} its check \"{}\"{}", result.id,
                                     check.passed ? "passed" : "failed", check.name,
                                     check.passed ? ", which its suite declares must fail" : ""));
    }
    if (result.status_expected) continue;
    if (result.status == Status::invalid && failures.size() == earlier) {
      doubts.push_back(result.id + " is invalid");
    }
    if (result.status == Status::error) doubts.push_back(result.id + " ended in an error");
    if (result.status == Status::timeout) doubts.push_back(result.id + " timed out");
    if (result.status == Status::out_of_memory) doubts.push_back(result.id + " ran out of memory");
  }
}

std::string subject_of(const Verdict& verdict) {
  if (verdict.metric.kind == MetricKind::presence) return verdict.id;
  return fmt::format("{} of {}", verdict.metric.name, verdict.id);
}

// Returns how a verdict on time falls short of --require, or an empty string.
std::string weakness(const Verdict& verdict, const RunPlan& run,
                     const std::set<std::string>& gated_suites) {
  if (!verdict.metric.is_primary() || verdict.evidence >= run.require) return {};
  // One case with no reference is no loss of evidence. A whole suite of them is a lost baseline.
  if (verdict.metric.kind == MetricKind::presence &&
      (run.against_live_code || gated_suites.contains(suite_of(verdict.id)))) {
    return {};
  }
  return fmt::format("{} has {} evidence and --require asks for {}", verdict.id,
                     verdict.evidence == Evidence::none ? "no" : "only stored", run.require);
}

void add_open_items(const Record& record, const RunPlan& run, Lines& doubts) {
  std::set<std::string> gated_suites(run.baselined.begin(), run.baselined.end());
  for (const auto& verdict : record.verdicts) {
    if (verdict.metric.is_primary() && verdict.evidence >= run.require)
      gated_suites.insert(suite_of(verdict.id));
  }
  for (const auto& verdict : record.verdicts) {
    if (!verdict.muted.empty() || verdict.decision == Decision::regressed) continue;
    if (!verdict.explained_by.empty()) continue;
    const bool required = run.require != Evidence::none && verdict.metric.is_primary();
    if (verdict.decision == Decision::missing) {
      const bool is_there = verdict.metric.kind == MetricKind::training || verdict.not_compared;
      doubts.push_back(subject_of(verdict) + (is_there ? " cannot be compared" : " is missing"));
    } else if (verdict.alarming) {
      doubts.push_back(subject_of(verdict) + " looks worse, and is still undecided");
    } else if (verdict.decision == Decision::inconclusive && run.strict) {
      doubts.push_back(fmt::format("{} is inconclusive, and --strict is set",
                                   verdict.metric.is_primary() ? verdict.id : subject_of(verdict)));
    } else if (verdict.not_compared && (run.strict || required)) {
      doubts.push_back(fmt::format("{} is left open, and {} is set: {}", subject_of(verdict),
                                   run.strict ? "--strict" : "--require", verdict.note));
    } else if (auto weak = weakness(verdict, run, gated_suites); !weak.empty()) {
      doubts.push_back(std::move(weak));
    }
  }
}

Lines omissions_in(const Record& record) {
  Lines lines;
  for (const auto& result : record.cases) {
    if (!result.omitted.empty()) {
      lines.push_back(fmt::format("for {}, {}", result.id, omissions_text(result)));
    } else if (result.base && !result.base->omitted.empty()) {
      lines.push_back(
          fmt::format("for the old side of {}, {}", result.id, omissions_text(*result.base)));
    }
  }
  return lines;
}

// A reference that the user named and that shares nothing with the run is a mistake.
bool compared_with_nothing(const Record& record, const RunPlan& run) {
  if (run.against.empty() || std::ranges::any_of(record.verdicts, is_judged)) return false;
  if (run.shards > 1 && (record.cases.empty() || !run.baselined.empty())) return false;
  return std::ranges::none_of(record.cases, [](const CaseResult& result) {
    return result.base && has_failed(*result.base);
  });
}

std::string passing_headline(const Record& record) {
  if (record.cases.empty() && record.run && record.run->shards > 1) {
    return "This shard has no cases; the others hold them all.";
  }
  const auto tally = tally_of(record);
  switch (gate_coverage_of(tally)) {
    case GateCoverage::nothing:
      return tally.muted > 0 ? "Not gated: every verdict is muted."
                             : "Not gated: there is nothing to compare this run with.";
    case GateCoverage::undecided:
      return fmt::format("Undecided: nothing is shown to have regressed, with {} inconclusive.",
                         counted(tally.undecided, "case"));
    case GateCoverage::counts:
      return fmt::format("Time is not gated. Nothing regressed in the counts of {}.",
                         counted(tally.judged, "case"));
    case GateCoverage::time:
      break;
  }
  auto line = fmt::format("Passed: nothing regressed{}. {} gated on time",
                          tally.accepted > 0 ? " beyond what is accepted" : "",
                          counted(tally.timed, "case"));
  if (tally.undecided > 0) line += fmt::format(", {} inconclusive", tally.undecided);
  if (tally.ungated > 0) line += fmt::format(", {} with nothing to compare", tally.ungated);
  if (tally.muted > 0) line += fmt::format(", {} muted", tally.muted);
  return line + ".";
}

}  // namespace

Outcome conclude(const Record& record) {
  const auto run = record.run.value_or(RunPlan{});
  Lines failures;
  auto doubts = run.gaps;
  for (const auto& verdict : record.verdicts) {
    if (!is_a_finding(verdict)) continue;
    failures.push_back(fmt::format("{} regressed in {}", verdict.id, verdict.metric.name));
  }
  const auto regressions = failures.size();
  add_open_items(record, run, doubts);
  add_case_problems(record, failures, doubts);
  const auto omissions = omissions_in(record);
  if (run.strict || run.require != Evidence::none)
    std::ranges::copy(omissions, std::back_inserter(doubts));
  if (compared_with_nothing(record, run)) {
    doubts.push_back(fmt::format("nothing in {} is comparable with this run", run.against));
  }
  if (!record.complete && (!record.pending.empty() || run.gaps.empty())) {
    doubts.push_back(
        fmt::format("the run stopped with {} unfinished", counted(record.pending.size(), "case")));
  }

  if (!failures.empty()) {
    Lines parts;
    if (regressions > 0)
      parts.push_back(counted(tally_of(record).regressed, "case") + " regressed");
    if (const auto checks = failures.size() - regressions; checks > 0) {
      parts.push_back(counted(checks, "check") + " did not end as declared");
    }
    failures.insert(failures.end(), doubts.begin(), doubts.end());
    return {
        .exit = static_cast<int>(Exit::failed),
        .headline = fmt::format("FAILED: {}.{}", fmt::join(parts, " and "), job_headline(record)),
        .problems = failures};
  }
  if (!doubts.empty()) {
    return {.exit = static_cast<int>(Exit::could_not_judge),
            .headline = "Could not judge this run.",
            .problems = doubts};
  }
  auto headline = passing_headline(record) + caveats_of(record);
  if (const auto different = tally_of(record).train_differently; different > 0)
    headline +=
        fmt::format(" But {} differently.", counted(different, "case trains", "cases train"));
  if (!omissions.empty())
    headline += fmt::format(" The budget left {} incomplete.", counted(omissions.size(), "case"));
  return {.headline = headline + job_headline(record)};
}

}  // namespace trainbench::inline analysis
