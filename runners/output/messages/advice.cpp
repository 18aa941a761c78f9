#include "runners/output/messages/advice.hpp"

#include <algorithm>
#include <ranges>

#include "runners/model/record/tally.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline output {
namespace {

std::vector<Advice> after_a_regression(const Record& record, const Verdict& verdict,
                                       const std::string& path) {
  std::vector<Advice> advice;
  const auto culprits = record.bisection.value_or(Bisection{}).culprits;
  const auto origins = std::views::values(record.origins);
  const bool uncommitted = std::ranges::any_of(origins, [&](const Origin& origin) {
    return origin.dirty && origin.commit == verdict.reference_commit;
  });
  if (!culprits.empty()) {
    advice.push_back({"Read the commit.",
                      pasteable_command({"git", "show", culprits.front().commit.substr(0, 12)})});
  } else if (!verdict.location.empty()) {
    advice.push_back({fmt::format("Look at {}, which slowed most.", verdict.location)});
  }
  if (!record.bisection && !verdict.reference_commit.empty() && !uncommitted)
    advice.push_back({"Find the commit.", pasteable_command({"bench", "bisect", path})});
  if (!verdict.reproduce.empty())
    advice.push_back({"After a fix, measure again.", verdict.reproduce});
  advice.push_back(acceptance_advice(record, path)
                       .value_or(Advice{"If the slowdown is intended, give the case a threshold of "
                                        "its own in the policy.json "
                                        "among your baselines."}));
  return advice;
}

}  // namespace

const Verdict* worst_regression(const Record& record) {
  const auto gravity = [](const Verdict& v) {
    return std::tuple(is_a_finding(v), v.metric.is_primary(), v.ratio);
  };
  const auto worst = std::ranges::max_element(record.verdicts, {}, gravity);
  return worst != record.verdicts.end() && fails_the_run(*worst) ? &*worst : nullptr;
}

std::optional<Advice> acceptance_advice(const Record& record, const std::string& path) {
  const auto is_acceptable = [&](const Verdict& one) { return can_be_accepted(one, record); };
  if (!has_acceptable_reference(record) || std::ranges::none_of(record.verdicts, is_acceptable))
    return std::nullopt;
  return Advice{"If this is intended, accept it and commit the file that this writes.",
                pasteable_command({"bench", "accept", path, "--reason", "WHY"})};
}

std::vector<Advice> advice_for(const Record& record, const std::string& path) {
  if (record.tuning) {
    if (record.tuning->best.levers.empty())
      return {{"See what else takes the time.", pasteable_command({"bench", "explain", path})}};
    return {{"Make the edits, and check your final accuracy."}};
  }
  if (const auto* worst = worst_regression(record)) return after_a_regression(record, *worst, path);
  const auto tally = tally_of(record);
  const auto unanchored =
      std::ranges::count(record.verdicts, Decision::added, &Verdict::decision) > 0 && record.run &&
      !record.run->against_live_code;
  std::vector<Advice> advice;
  if (unanchored)
    advice.push_back({"Accept these results, so that later runs are gated on them.",
                      pasteable_command({"bench", "baseline", "save", path})});
  const auto run = record.run.value_or(RunPlan{});
  const bool open = std::ranges::any_of(record.verdicts, is_left_open);
  if (open && run.against_live_code) {
    advice.push_back(
        {"Find out why the old code could not be timed. It gets the files that git "
         "ignores, but no other file that is not committed."});
  }
  if (run.require == Evidence::paired &&
      std::ranges::count(record.verdicts, Evidence::stored, &Verdict::evidence) > 0) {
    advice.push_back(
        {"If the baseline's code cannot be made to run again, start from these results.",
         pasteable_command({"bench", "baseline", "save", path, "--reason", "WHY"})});
  }
  if (record.outcome.value_or(Outcome{}).exit != 0) {
    advice.push_back(
        {"Fix the problems above, and run again. Until then a regression could go unseen."});
    if (const auto accept = acceptance_advice(record, path)) advice.push_back(*accept);
  } else if (tally.undecided > 0) {
    advice.push_back(
        {"Run again with a larger --budget, or on a quieter machine, to settle the undecided "
         "cases."});
  } else if (advice.empty() && !open && tally.judged > 0) {
    advice.push_back({"Nothing needs doing."});
  }
  return advice;
}

}  // namespace trainbench::inline output
