#include "runners/output/messages/searches.hpp"

#include <algorithm>

#include "runners/output/messages/describe.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

std::string ratio_text(double ratio, std::optional<double> low, std::optional<double> high) {
  return format_ratio(ratio) + (low == high ? "" : " " + interval_text(low, high));
}

Item item_for(const Culprit& culprit) {
  Item item{.title = fmt::format("{:.12} {}", culprit.commit, culprit.subject)};
  const bool is_new = !culprit.low && culprit.metric.ends_with("_seconds");
  const auto size =
      is_new ? "new since" : ratio_text(culprit.ratio, culprit.low, culprit.high) + " over";
  item.lines.push_back(fmt::format("{} of {}: {} {} {:.12}", culprit.metric, culprit.id, size,
                                   culprit.untested.empty() ? "its parent" : "its ancestor",
                                   culprit.parent));
  if (!culprit.untested.empty()) {
    item.lines.push_back(fmt::format("the change may instead be in {:.12}, which could not be run",
                                     fmt::join(culprit.untested, " or ")));
  }
  std::ranges::copy(culprit.cause, std::back_inserter(item.lines));
  return item;
}

std::vector<Chapter> chapters_of(const Bisection& bisection) {
  Chapter chapter{.heading = bisection.headline};
  std::ranges::transform(bisection.culprits, std::back_inserter(chapter.items),
                         [](const Culprit& culprit) { return item_for(culprit); });
  for (const auto& note : bisection.notes) chapter.items.push_back({note});
  chapter.items.push_back({fmt::format(
      "The range {:.12}..{:.12} has {}. After its ends, it took {}.", bisection.good, bisection.bad,
      counted(bisection.commits, "commit"), counted(bisection.probes, "measurement"))});
  return {chapter};
}

// A traceback ends with the error.
std::string last_line(const std::string& message) {
  const auto text = message.substr(0, message.find_last_not_of(" \n") + 1);
  return fmt::format("{:.300}", text.substr(text.rfind('\n') + 1));
}

Item item_for(const Lever& lever) {
  if (!lever.ratio) return {fmt::format("{}: failed: {}", lever.name, last_line(lever.message))};
  Item item{fmt::format("{}: {} by itself, in {}", lever.name,
                        ratio_text(*lever.ratio, lever.low, lever.high),
                        counted(lever.launches, "launch", "launches"))};
  if (lever.result == LeverResult::redundant)
    item.title += "; it was not seen to add to the others";
  if (lever.result == LeverResult::unconfirmed) item.title += "; not confirmed";
  if (lever.result == LeverResult::no_gain) return item;
  item.lines.push_back(lever.edit);
  if (!lever.location.empty())
    item.lines.push_back(fmt::format("{}: {}", lever.location, lever.source));
  if (lever.result == LeverResult::changes_numbers && lever.loss_difference)
    item.lines.push_back(
        fmt::format("The losses differ by up to {:.2g}%.", 100 * *lever.loss_difference));
  if (lever.result == LeverResult::recommended || lever.result == LeverResult::changes_numbers)
    item.lines.push_back(fmt::format("Training check: {}.", lever.message));
  return item;
}

std::vector<Chapter> chapters_of(const Tuning& tuning) {
  Chapter best{tuning_headline(tuning)};
  Chapter apart{"Faster, and not shown to learn the same. Check your accuracy first:"};
  Chapter others{"Tried, and not recommended:"};
  Chapter untried{"Not tried:"};
  for (const auto& lever : tuning.levers) {
    auto& chapter = lever.result == LeverResult::recommended       ? best
                    : lever.result == LeverResult::changes_numbers ? apart
                                                                   : others;
    chapter.items.push_back(item_for(lever));
  }
  for (const auto& note : tuning.notes) best.items.push_back({note});
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [name, reason] : tuning.untried) by_reason[reason].push_back(name);
  for (const auto& [reason, names] : by_reason)
    untried.items.push_back({fmt::format("{}: {}", fmt::join(names, ", "), reason)});
  std::vector chapters{best};
  for (const auto& chapter : {apart, others, untried}) {
    if (!chapter.items.empty()) chapters.push_back(chapter);
  }
  return chapters;
}

}  // namespace

std::vector<Chapter> chapters_of(const Record& record) {
  if (record.bisection) return chapters_of(*record.bisection);
  return record.tuning ? chapters_of(*record.tuning) : std::vector<Chapter>{};
}

std::string tuning_headline(const Tuning& tuning) {
  const auto& best = tuning.best;
  if (best.levers.empty()) {
    return "Nothing to recommend: no lever was shown to make the job faster and to learn the same.";
  }
  return fmt::format(
      "With {}, a step takes {} of its time, as confirmed in {}.",
      best.levers.size() == 1 ? "this edit" : fmt::format("these {} edits", best.levers.size()),
      ratio_text(best.ratio, best.low, best.high),
      counted(best.launches, "fresh launch", "fresh launches"));
}

}  // namespace trainbench::inline output
