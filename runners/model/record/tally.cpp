#include "runners/model/record/tally.hpp"

#include <algorithm>
#include <map>

#include "runners/system/text/units.hpp"

namespace trainbench::inline schema {

bool fails_the_run(const Verdict& verdict) {
  return verdict.decision == Decision::regressed && verdict.muted.empty();
}

bool is_a_finding(const Verdict& verdict) {
  return fails_the_run(verdict) && verdict.explained_by.empty();
}

bool blocks_a_pass(const Verdict& verdict) {
  return verdict.decision == Decision::regressed || verdict.decision == Decision::missing ||
         verdict.alarming;
}

bool has_acceptable_reference(const Record& record) {
  return record.run && !is_imported(record) &&
         (!record.run->base_commit.empty() || record.run->against.empty());
}

// A slowdown that is not confirmed has no size to accept, and a job that fails has to be fixed.
bool can_be_accepted(const Verdict& verdict, const Record& record) {
  if (!verdict.muted.empty() || !blocks_a_pass(verdict) ||
      verdict.decision == Decision::inconclusive)
    return false;
  const auto result = std::ranges::find(record.cases, verdict.id, &CaseResult::id);
  return result == record.cases.end() || !has_failed(*result);
}

bool is_judged(const Verdict& verdict) {
  return verdict.evidence != Evidence::none && verdict.decision != Decision::incomparable;
}

bool trains_differently(const CaseResult& result) {
  return result.training_verdict && result.training_verdict->same == false;
}

Tally tally_of(const Record& record) {
  std::map<std::string_view, Tally> cases;  // Each field of a case's tally is 0 or 1.
  for (const auto& verdict : record.verdicts) {
    auto& one = cases[verdict.id];
    if (verdict.accepted) {
      one.accepted = 1;
      if (verdict.ratio) one.judged = 1;
      if (verdict.ratio && verdict.metric.is_primary()) one.timed = 1;
    } else if (!verdict.muted.empty()) {
      one.muted = 1;
    } else if (verdict.decision == Decision::inconclusive) {
      one.undecided = 1;
    } else if (is_judged(verdict)) {
      one.judged = 1;
      if (verdict.metric.is_primary()) one.timed = 1;
      if (fails_the_run(verdict)) one.regressed = 1;
    } else if (verdict.metric.is_primary()) {
      one.ungated = 1;
    }
  }
  Tally all;
  for (const auto& [id, one] : cases) {
    const bool undecided = one.undecided > one.regressed;
    all.undecided += undecided ? 1 : 0;
    all.judged += undecided ? 0 : one.judged;
    all.regressed += one.regressed;
    all.muted += one.muted;
    all.accepted += one.accepted;
    all.timed += undecided ? 0 : one.timed;
    all.ungated += one.ungated;
  }
  all.train_differently = std::ranges::count_if(record.cases, trains_differently);
  return all;
}

std::string caveats_of(const Record& record) {
  std::string text;
  if (const auto accepted = tally_of(record).accepted; accepted > 0)
    text += fmt::format(" The change to {} is accepted.", counted(accepted, "case"));
  if (record.run && record.run->same_code) text += " But both sides are the same code.";
  double coarsest = 0;
  for (const auto& verdict : record.verdicts) {
    if (verdict.metric.is_primary() && verdict.evidence == Evidence::stored &&
        verdict.muted.empty())
      coarsest = std::max(coarsest, verdict.resolution.value_or(0));
  }
  if (record.run && coarsest > record.run->threshold && !is_imported(record)) {
    text += fmt::format(" But stored times would miss a slowdown of up to {}.",
                        format_percentage(coarsest));
  }
  return text;
}

GateCoverage gate_coverage_of(const Tally& tally) {
  if (tally.timed > 0) return GateCoverage::time;
  if (tally.undecided > 0) return GateCoverage::undecided;
  return tally.judged > 0 ? GateCoverage::counts : GateCoverage::nothing;
}

}  // namespace trainbench::inline schema
