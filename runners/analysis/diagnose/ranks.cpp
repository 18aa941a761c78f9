#include "runners/analysis/diagnose/ranks.hpp"

#include <algorithm>
#include <ranges>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/model/record/ranks.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double more_arithmetic = 1.05;

double seconds_in(const Rank& rank, const std::string& phase) {
  const auto found = std::ranges::find(rank.phases, phase, &PhaseTime::name);
  return found == rank.phases.end() ? 0 : found->seconds;
}

// Counts are exact, so they name a rank even where its lag is lost in the noise.
std::vector<std::string> more_work(const std::vector<Rank>& before,
                                   const std::vector<Rank>& after) {
  const auto [least, most] = std::ranges::minmax_element(after, {}, &Rank::flops);
  const double was = before.at(most - after.begin()).flops;
  if (most->flops <= more_arithmetic * std::max(least->flops, was)) return {};
  return {fmt::format("rank {} does more than the others: {} -> {} FLOPs", most->rank,
                      format_count(was), format_count(most->flops))};
}

}  // namespace

std::optional<Finding> straggler(const std::vector<Rank>& ranks, double least_share) {
  const auto lag = lag_among(ranks, least_share);
  if (!lag) return {};
  const auto& late = *lag->late;
  const auto& typical = *lag->typical;
  const double waited = lag->seconds;
  Finding finding{
      .kind = FindingKind::straggler,
      .message = fmt::format("rank {} holds the others up, and they wait {} a step for it",
                             late.rank, format_seconds(waited)),
      .share = std::min(1.0, waited / typical.seconds),
      .remedy = "Even out the work between the ranks, and look at that rank's card and neighbours.",
      .rank = late.rank};
  if (typical.flops > 0 && late.flops > more_arithmetic * typical.flops) {
    finding.message +=
        fmt::format(". It does {} their arithmetic", format_ratio(late.flops / typical.flops));
    return finding;
  }
  const auto excess = [&](const PhaseTime& own) {
    return own.seconds - seconds_in(typical, own.name);
  };
  const auto phase = std::ranges::max_element(late.phases, {}, excess);
  if (phase == late.phases.end() || excess(*phase) < waited / 2) return finding;
  finding.message +=
      fmt::format(". It spends {} more than they do {}", format_seconds(excess(*phase)),
                  phase->name == "data" ? "waiting for data" : "in " + phase->name);
  if (phase->name == "data")
    finding.remedy = "Speed up that rank's loader: more workers, a faster disk, or even shards.";
  finding.location = phase->location;
  return finding;
}

std::vector<std::string> rank_difference(const std::vector<Rank>& before,
                                         const std::vector<Rank>& after) {
  if (before.size() != after.size()) {
    return {fmt::format("ranks: {} -> {}", std::max<std::size_t>(before.size(), 1),
                        std::max<std::size_t>(after.size(), 1))};
  }
  if (after.size() < 2) return {};
  auto changes = after;
  for (std::size_t i = 0; i < after.size(); ++i)
    changes[i].communication_seconds -= before[i].communication_seconds;
  const auto lag = lag_among(changes, noticeable_lag);
  if (!lag) return more_work(before, after);
  const auto& base = before.at(lag->late - changes.data());
  const auto& now = after.at(lag->late - changes.data());
  auto line =
      fmt::format("rank {} holds the others up: they wait {} longer, and its own work takes {}",
                  now.rank, format_seconds(lag->seconds),
                  time_change(base.seconds - base.communication_seconds,
                              now.seconds - now.communication_seconds));
  if (base.flops != now.flops)
    line += fmt::format("; {} -> {} FLOPs", format_count(base.flops), format_count(now.flops));
  return {line};
}

}  // namespace trainbench::inline analysis
