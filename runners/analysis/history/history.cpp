#include "runners/analysis/history/history.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include <fmt/chrono.h>

#include "runners/analysis/stats/change_points.hpp"
#include "runners/analysis/stats/estimate.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

// Runs are sorted by date, and a point's `run` indexes them.
using Runs = std::vector<const HistoryIndex::Run*>;
using Points = std::span<const HistoryIndex::Point>;

constexpr std::size_t runs_for_a_level = 5;

std::vector<double> logs_of(Points points) {
  std::vector<double> logs;
  for (const auto& point : points) logs.push_back(std::log(point.seconds));
  return logs;
}

Change change_between(const HistoryIndex::Point& last, const HistoryIndex::Point& first,
                      const Runs& runs) {
  const auto& before = *runs[last.run];
  const auto& after = *runs[first.run];
  const bool known = !before.commit.empty() && !after.commit.empty();
  return {.index = first.run,
          .commits = known ? fmt::format("{:.12}..{:.12}", before.commit, after.commit) : "",
          .environment = differences(before.environment, after.environment)};
}

// An imported file's host and clock tell a new machine only where they are otherwise steady.
bool moved_host(Points points, std::size_t index, const Runs& runs) {
  return std::ranges::any_of(std::array{"host", "mhz_per_cpu"}, [&](const char* name) {
    const auto at = [&](std::size_t i) {
      const auto& environment = runs[points[i].run]->environment;
      return environment.contains(name) ? environment.at(name) : "";
    };
    return at(index - 1) != at(index) && at(index - 2) == at(index - 1) &&
           at(index) == at(index + 1);
  });
}

// Each machine and workload is a series of its own, so that a pool of runners may take turns.
std::vector<Change> changes_in(Points points, const Runs& runs, double threshold) {
  std::map<std::pair<std::string, std::string>, std::vector<HistoryIndex::Point>> strands;
  const auto strand_of = [&](const HistoryIndex::Point& point) -> auto& {
    return strands[{runs[point.run]->environment.at("machine"), point.workload}];
  };
  for (const auto& point : points) strand_of(point).push_back(point);

  std::vector<Change> changes;
  for (const auto& [name, strand] : strands) {
    for (const auto [index, shift] : find_change_points(logs_of(strand), std::log1p(threshold))) {
      auto& change = changes.emplace_back(change_between(strand[index - 1], strand[index], runs));
      change.ratio = std::exp(shift);
      if (moved_host(strand, index, runs)) change.kind = ChangeKind::machine;
    }
  }
  for (std::size_t i = 1; i < points.size(); ++i) {
    const Points after = strand_of(points[i]);
    if (after.front().run != points[i].run || points[i].workload != points[i - 1].workload)
      continue;
    Points before = strand_of(points[i - 1]);
    before = before.first(
        std::ranges::count_if(before, [&](const auto& p) { return p.run < points[i].run; }));
    auto& change = changes.emplace_back(change_between(points[i - 1], points[i], runs));
    change.kind = ChangeKind::machine;
    change.ratio =
        std::exp(median(logs_of(after.first(std::min(after.size(), runs_for_a_level)))) -
                 median(logs_of(before.last(std::min(before.size(), runs_for_a_level)))));
  }
  return changes;
}

// A job that was cut short has no total, and its shutdown was never seen.
std::map<const MetricSpec*, double> job_metrics(const Measurement& result) {
  std::map<const MetricSpec*, double> values;
  if (result.job.segments.empty()) return values;
  for (const auto& spec : metrics::measured) {
    const bool needs_the_end =
        Metric(spec) == metrics::job || spec.segment == SegmentKind::shutdown;
    const auto value = value_of(result, spec);
    if (spec.gated && value && (has_ended(result) || !needs_the_end)) values[&spec] = *value;
  }
  return values;
}

std::vector<MetricHistory> metric_histories(Points points, std::size_t runs) {
  std::vector<MetricHistory> all;
  for (const auto& spec : metrics::measured) {
    MetricHistory one{spec.name, spec.words, std::vector<std::optional<double>>(runs)};
    for (const auto& point : points) {
      if (point.metrics.contains(&spec)) one.values[point.run] = point.metrics.at(&spec);
    }
    if (std::ranges::any_of(one.values, [](const auto& value) { return value > 0; }))
      all.push_back(std::move(one));
  }
  return all;
}

}  // namespace

void HistoryIndex::add(const std::filesystem::path& file, const Record& record) {
  const auto date = parse_date(record.date);
  if (!date) {
    throw InputError(
        "a history orders files by their own dates, as in 2027-01-31T02:00:00Z, and {} has '{}'; "
        "give it one or leave it out",
        file.string(), record.date);
  }
  for (const auto& result : record.cases) {
    if (result.status != Status::ok || result.seconds.value_or(0) <= 0) continue;
    points_[result.id].push_back(
        {runs_.size(), *result.seconds,
         digest(fmt::format("{} {}", result.conditions,
                            result.job.followed ? -1 : steps_covered(result)))
             .substr(0, 8),
         job_metrics(result)});
  }
  runs_.push_back({file, *date, record.origins.empty() ? "" : record.origins.begin()->second.commit,
                   flatten(record.environment)});
}

std::vector<std::size_t> HistoryIndex::order() const {
  std::vector<std::size_t> indices(runs_.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, [&](std::size_t i) { return runs_[i].date; });
  return indices;
}

std::vector<std::filesystem::path> HistoryIndex::latest_files() const {
  const auto by_date = order();
  const auto when = [&](const Point& point) { return std::pair(runs_[point.run].date, point.run); };
  std::vector<bool> outdated(runs_.size());
  for (const auto& [id, points] : points_) {
    const auto latest = std::ranges::max(points, {}, when).run;
    for (const auto& point : points)
      outdated[point.run] = outdated[point.run] || point.run != latest;
  }
  std::vector<std::filesystem::path> files;
  for (const auto run : by_date) {
    const auto age = runs_[by_date.back()].date - runs_[run].date;
    if (!outdated[run] && age <= std::chrono::hours(12)) files.push_back(runs_[run].path);
  }
  return files;
}

bool HistoryIndex::repeats_a_case() const {
  return std::ranges::any_of(points_, [](const auto& entry) { return entry.second.size() > 1; });
}

History HistoryIndex::history(double threshold) const {
  History history;
  Runs runs;
  std::vector<std::size_t> place(runs_.size());
  for (const auto index : order()) {
    const auto& run = runs_[index];
    place[index] = runs.size();
    runs.push_back(&run);
    history.runs.push_back({run.path.filename(), fmt::format("{:%FT%TZ}", run.date), run.commit,
                            run.environment.at("machine")});
  }
  for (auto [id, points] : points_) {
    auto& series = history.series.emplace_back(
        CaseHistory{id, std::vector<std::optional<double>>(runs.size())});
    for (auto& point : points) {
      point.run = place[point.run];
      series.seconds[point.run] = point.seconds;
    }
    series.metrics = metric_histories(points, runs.size());
    std::ranges::sort(points, {}, &Point::run);
    for (auto& change : changes_in(points, runs, threshold)) {
      change.id = id;
      history.changes.push_back(std::move(change));
    }
  }
  std::ranges::stable_sort(history.changes, {}, &Change::index);
  return history;
}

}  // namespace trainbench::inline analysis
