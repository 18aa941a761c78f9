#include "runners/output/messages/describe.hpp"

#include <algorithm>
#include <ranges>

#include "runners/model/record/coverage.hpp"
#include "runners/output/messages/searches.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

std::string compared_with(const Record& record) {
  const auto run = record.run.value_or(RunPlan{});
  if (run.against_live_code) return ", against " + run.against;
  const auto then = parse_date(run.baseline_date);
  const auto now = parse_date(record.date);
  if (!then || !now) return "";
  const auto days = std::chrono::duration_cast<std::chrono::days>(*now - *then).count();
  if (days < 0) return fmt::format(", against a baseline {} newer", counted(-days, "day"));
  return fmt::format(", against a baseline {} old",
                     days == 0 ? "under a day" : counted(days, "day"));
}

}  // namespace

Verdicts verdicts_by_case(const Record& record) {
  Verdicts verdicts;
  for (const auto& verdict : record.verdicts) verdicts.emplace(verdict.id, &verdict);
  return verdicts;
}

bool is_left_open(const Verdict& verdict) {
  return verdict.not_compared && verdict.metric.is_primary() &&
         verdict.decision == Decision::incomparable && verdict.muted.empty();
}

bool needs_attention(const Verdict& verdict) {
  if (!verdict.explained_by.empty()) return false;
  return is_left_open(verdict) || verdict.decision == Decision::regressed ||
         verdict.decision == Decision::missing || verdict.decision == Decision::inconclusive ||
         (!verdict.muted.empty() && verdict.metric.is_primary());
}

// Prefers a regression, then a lost metric, then the verdict on time, then that on the counts.
Standing standing_of(const CaseResult& result, const Verdicts& verdicts) {
  const Verdict* time = nullptr;
  const Verdict* lost = nullptr;
  bool counts_held = false;
  for (auto [entry, last] = verdicts.equal_range(result.id); entry != last; ++entry) {
    const auto& verdict = *entry->second;
    if (is_a_finding(verdict)) return {verdict_text(verdict), &verdict};
    if (verdict.metric.is_primary()) time = &verdict;
    if (verdict.muted.empty() && (verdict.decision == Decision::missing || verdict.alarming))
      lost = &verdict;
    counts_held |=
        verdict.evidence == Evidence::count && is_judged(verdict) && verdict.muted.empty();
  }
  if (result.status != Status::ok) {
    const bool on_purpose = result.status_expected && !result.key.suite.empty();
    return {fmt::format("{}{}", result.status, on_purpose ? ", as declared" : "")};
  }
  if (lost != nullptr) return {verdict_text(*lost), lost};
  if (time == nullptr || (counts_held && time->decision == Decision::incomparable)) {
    return {counts_held ? "time not gated; counts hold" : "time not gated"};
  }
  return {verdict_text(*time) + (trains_differently(result) ? "; trains differently" : ""), time};
}

std::string verdict_text(const Verdict& verdict) {
  std::string text(enum_name(verdict.decision));
  if (const auto& metric = verdict.metric; !metric.is_primary()) {
    text += " in " + metric.name;
    if (verdict.before && verdict.after) {
      text +=
          fmt::format(": {} -> {}", metric.format(*verdict.before), metric.format(*verdict.after));
    }
  } else if (verdict.ratio) {
    text += " " + format_ratio(*verdict.ratio);
    if (verdict.high) text += " " + interval_text(verdict.low, verdict.high);
  }
  if (verdict.evidence != Evidence::none) text += fmt::format(", {}", verdict.evidence);
  if (verdict.decision == Decision::unchanged && verdict.resolution) {
    text += fmt::format(" (resolves {})", format_percentage(*verdict.resolution));
  }
  return verdict.muted.empty() ? text : text + (verdict.accepted ? ", accepted" : ", muted");
}

std::string interval_text(const std::optional<double>& low, const std::optional<double>& high) {
  if (!low || !high) return "";
  const auto bare = [](double ratio) {
    auto text = format_ratio(ratio);
    text.pop_back();
    return text;
  };
  return fmt::format("[{}, {}]", bare(*low), bare(*high));
}

std::string coverage_text(const Coverage& coverage) {
  std::vector<std::string> slowest;
  slowest.reserve(coverage.slowest.size());
  for (const auto& [step, seconds] : coverage.slowest) {
    slowest.push_back(fmt::format("{} ({})", step, format_seconds(seconds)));
  }
  std::string tail;
  for (const auto& [name, seconds] : coverage.percentiles)
    tail +=
        fmt::format("{} {} {}", tail.empty() ? "; latency" : ",", name, format_seconds(seconds));
  return fmt::format("steps {} to {}{}: mean {}, median {}{}; the slowest are {}", coverage.first,
                     coverage.last, coverage.ended ? ", where the script ends" : "",
                     format_seconds(coverage.mean_seconds), format_seconds(coverage.median_seconds),
                     tail, fmt::join(slowest, ", "));
}

std::string step_text(const Measurement& result) {
  if (result.step.empty()) return {};
  const std::map<std::string, std::string> texts{
      {"optimizer", "runs from one optimizer step to the next"},
      {"backward", "runs from one backward pass to the next"},
      {"model", "is one call of the model " + result.step_name},
      {"loader", "is one batch from a loader"},
      {"jit", "is one call of the jitted function " + result.step_name}};
  const auto text = texts.find(result.step);
  return fmt::format("a step {} (--step {})",
                     text == texts.end() ? "is one call of " + result.step : text->second,
                     result.step);
}

std::vector<std::string> rank_lines(const Measurement& result) {
  constexpr std::size_t shown = 8;
  if (result.ranks.empty()) return {};
  auto sorted = result.ranks;
  std::ranges::stable_sort(sorted, std::greater(), &Rank::seconds);
  const auto profiled = result.profile ? result.profile->rank : std::nullopt;
  std::vector lines{
      profiled
          ? fmt::format("{}; the profile is rank {}'s:", counted(sorted.size(), "rank"), *profiled)
          : fmt::format("{}; the slowest is rank {}, and the other figures are its own:",
                        counted(sorted.size(), "rank"), sorted.front().rank)};
  if (profiled) std::ranges::stable_sort(sorted, {}, &Rank::communication_seconds);
  for (const auto& rank : sorted | std::views::take(shown)) {
    auto& line = lines.emplace_back(fmt::format("  rank {}: {} a step, {} in collectives",
                                                rank.rank, format_seconds(rank.seconds),
                                                format_seconds(rank.communication_seconds)));
    if (profiled)
      line += ", " + format_seconds(rank.seconds - rank.communication_seconds) + " of its own work";
    if (rank.busy_share) line += ", device busy " + format_percentage(*rank.busy_share);
  }
  return lines;
}

std::string at_location(const std::string& location) {
  return location.empty() ? "" : ", at " + location;
}

std::string summary_sentence(const Record& record) {
  if (record.tuning) return tuning_headline(*record.tuning);
  const auto tally = tally_of(record);
  const auto exit = static_cast<Exit>(record.outcome.value_or(Outcome{}).exit);
  if (exit == Exit::passed && tally.judged + tally.muted + tally.accepted + tally.undecided == 0) {
    return fmt::format("Not gated: {}, and none was judged{}.",
                       counted(record.cases.size(), "case"), compared_with(record));
  }
  constexpr std::array by_coverage{"Not gated", "Undecided",
                                   "Not gated on time, and the counts hold", "Passed"};
  const auto* const word = exit == Exit::failed ? "Failed"
                           : exit != Exit::passed
                               ? "Could not judge"
                               : by_coverage.at(static_cast<std::size_t>(gate_coverage_of(tally)));
  const auto open = static_cast<std::size_t>(std::ranges::count_if(record.verdicts, is_left_open));
  return fmt::format(
      "{}: {} judged, {} regressed, {} muted and {} undecided{}.{}{}{}{}", word,
      counted(tally.judged, "case"), tally.regressed, tally.muted, tally.undecided,
      compared_with(record), exit == Exit::passed ? caveats_of(record) : "",
      open == 0 ? "" : fmt::format(" {} could not be compared on time.", counted(open, "case")),
      tally.train_differently == 0
          ? ""
          : fmt::format(" {} differently.",
                        counted(tally.train_differently, "case trains", "cases train")),
      job_headline(record));
}

}  // namespace trainbench::inline output
