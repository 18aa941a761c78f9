#include "runners/analysis/diagnose/job_difference.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "runners/analysis/gate/equal_data.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

// A line is charged with all that it calls, so every caller of the culprit has grown as much. These
// are the shares of the largest growth that the deepest line must have, to be named.
constexpr double share_for_a_new_line = 0.4;
constexpr double share_for_an_old_line = 0.8;

struct GrownLine {
  const JobLine* line = nullptr;
  double before = 0;
  double after = 0;
  [[nodiscard]] double growth() const { return after - before; }
};

// A line such as `main()` holds all the others, and says nothing.
bool runs_the_job(const Job& job, const JobLine& line) {
  const auto in_steps = [&](const JobLine& other) {
    return other.segment == SegmentKind::steps &&
           std::ranges::count(other.callers, line.location) > 0;
  };
  return line.callers.empty() && std::ranges::count_if(job.lines, in_steps) > 2;
}

// An edit moves the lines below it, and two scripts have two names, so lines match by their text.
std::optional<GrownLine> grown_line(const Job& base, const Job& head, double JobLine::* cost,
                                    std::optional<SegmentKind> segment, double expected) {
  std::map<std::string, GrownLine> by_text;
  const auto counts = [&](const JobLine& line) { return !segment || line.segment == *segment; };
  const auto key = [](const JobLine& line) { return line.source; };
  for (const auto& line : head.lines | std::views::filter(counts)) {
    if (runs_the_job(head, line)) continue;
    auto& entry = by_text[key(line)];
    if (entry.line == nullptr || line.*cost > entry.line->*cost) entry.line = &line;
    entry.after += line.*cost;
  }
  for (const auto& line : base.lines | std::views::filter(counts)) {
    if (by_text.contains(key(line))) by_text[key(line)].before += line.*cost;
  }
  double most = 0;
  for (const auto& [text, entry] : by_text) most = std::max(most, entry.growth());
  if (most < 0.3 * expected || most <= 0) {
    if (!segment) return std::nullopt;
    return grown_line(base, head, cost, std::nullopt, expected);
  }
  const auto rank = [&](const GrownLine& entry) {
    const bool is_new = entry.before < 0.02 * entry.after;
    const bool fits =
        entry.growth() >= most * (is_new ? share_for_a_new_line : share_for_an_old_line);
    // Of a new line and the new lines that it calls, the last to hold nearly all is the culprit.
    const bool holds_most = entry.growth() >= most * share_for_an_old_line;
    return std::tuple(fits, fits && is_new, fits && holds_most, entry.line->callers.size(),
                      entry.growth());
  };
  const auto best = std::ranges::max(by_text | std::views::values, {}, rank);
  // What a leak keeps is often allocated by other lines, each of which then holds a part of it.
  const bool spread = cost == &JobLine::bytes && best.before > 0.02 * best.after &&
                      best.growth() < share_for_an_old_line * expected;
  return spread ? std::nullopt : std::optional(best);
}

SegmentKind most_grown(const Job& base, const Job& head, bool in_the_loop) {
  const auto growth = [&](const Segment& one) {
    const bool outside = one.kind == SegmentKind::setup || one.kind == SegmentKind::shutdown;
    return outside && in_the_loop ? -1e9 : one.seconds - base.segment(one.kind).seconds;
  };
  return std::ranges::max_element(head.segments, {}, growth)->kind;
}

std::string size_text(const Segment& base, const Segment& head) {
  const auto name = metrics::of_segment(head.kind).words;
  const auto each = [](const Segment& one) {
    return format_seconds(one.seconds / static_cast<double>(std::max<std::int64_t>(one.count, 1)));
  };
  auto whole =
      fmt::format("{}: {} -> {}", name, base.count == 0 ? "none" : format_seconds(base.seconds),
                  format_seconds(head.seconds));
  if (head.kind == SegmentKind::setup) return whole + " at start-up";
  if (head.kind == SegmentKind::shutdown || head.kind == SegmentKind::compile) return whole;
  if (base.count == head.count)
    return fmt::format("{}: {} -> {} each{}", name, each(base), each(head),
                       head.kind == SegmentKind::steps ? "" : " time");
  if (base.count == 0)
    return fmt::format("{}, {}", whole, head.count == 1 ? "once" : counted(head.count, "time"));
  return fmt::format("{}, {} -> {} times", whole, format_count(static_cast<double>(base.count)),
                     format_count(static_cast<double>(head.count)));
}

std::string throughput_text(const Measurement& base, const Measurement& head) {
  const bool by_tokens = head.tokens && base.tokens && head.job.inputs == 0;
  const auto& rate = by_tokens ? metrics::token_rate : metrics::sample_rate;
  return fmt::format("throughput: {} -> {} {}, with {} -> {} samples a step",
                     format_count(value_of(base, rate).value_or(0)),
                     format_count(value_of(head, rate).value_or(0)), rate.words,
                     format_count(samples_a_step(base).value_or(0)),
                     format_count(samples_a_step(head).value_or(0)));
}

std::string memory_text(const Measurement& base, const Measurement& head, const Metric& metric) {
  auto text = fmt::format("{}: {} -> {} at its peak", metric.spec().words,
                          format_bytes(value_of(base, metric).value_or(0)),
                          format_bytes(value_of(head, metric).value_or(0)));
  const auto& curve = head.job.memory;
  if (metric != metrics::host_memory || curve.size() < 8) return text;
  // A leak rises in every quarter of the job, and a larger model or buffer in only one.
  const double whole = curve.back() - curve.front();
  for (std::size_t quarter = 0; quarter < 4; ++quarter) {
    const auto at = [&](std::size_t part) { return curve[(curve.size() - 1) * part / 4]; };
    if (at(quarter + 1) - at(quarter) <= std::max(whole / 100, 0.0)) return text;
  }
  return fmt::format("{}; memory grows by {} a step", text,
                     format_bytes(whole / static_cast<double>(steps_covered(head))));
}

// Compares the first third of the turns with the last.
std::optional<std::string> trend_text(const Measurement& base, const Measurement& head) {
  if (base.turn_seconds.empty() || head.turn_seconds.empty()) return std::nullopt;
  const auto& ours = head.turn_seconds.back();
  const auto& theirs = base.turn_seconds.back();
  const auto third = std::min(ours.size(), theirs.size()) / 3;
  if (third < 4) return std::nullopt;
  const auto ratio = [&](std::size_t part) {
    std::vector<double> ratios;
    for (auto i = part * third; i < (part + 1) * third; ++i) ratios.push_back(ours[i] / theirs[i]);
    return median(ratios);
  };
  if (ratio(2) < 1.2 * ratio(0) || ratio(1) < ratio(0) || ratio(2) < ratio(1)) return std::nullopt;
  return fmt::format("the cost grows along the job: a step takes {} at first, and {} by the end",
                     format_ratio(ratio(0)), format_ratio(ratio(2)));
}

std::string line_text(const GrownLine& grown, const Metric& unit) {
  const auto& line = *grown.line;
  const auto callers = line.callers | std::views::take(2);
  return fmt::format("line {}, `{}`: {} -> {}{}{}", line.location, line.source,
                     unit.format(grown.before), unit.format(grown.after),
                     callers.empty() ? "" : ", called from ", fmt::join(callers, " and "));
}

}  // namespace

JobDifference job_difference(const Measurement& base, const Measurement& head, const Metric& metric,
                             const std::string& known_location) {
  const bool of_memory = metric == metrics::host_memory || metric == metrics::device_memory;
  if (head.job.segments.empty() || (base.job.segments.empty() && !of_memory)) return {};
  const auto kind = metric.spec().segment.value_or(
      most_grown(base.job, head.job, metric.kind == MetricKind::time));
  const auto before = base.job.segment(kind);
  const auto after = head.job.segment(kind);
  const bool other_batch = !of_memory && !metric.spec().segment && data_ratio(head, base) != 1;
  // A sampler cannot tell the rest of a loop from its steps.
  const bool unmarked = kind == SegmentKind::other;
  std::optional<GrownLine> grown;
  if (of_memory) {
    const double more = value_of(head, metric).value_or(0) - value_of(base, metric).value_or(0);
    grown = grown_line(base.job, head.job, &JobLine::bytes, std::nullopt, more);
  } else if (!other_batch) {
    grown = grown_line(base.job, head.job, &JobLine::seconds, unmarked ? SegmentKind::steps : kind,
                       after.seconds - before.seconds);
  }

  JobDifference found{.location = known_location};
  if (grown && found.location.empty()) found.location = grown->line->location;
  auto& headline = found.lines.emplace_back(of_memory     ? memory_text(base, head, metric)
                                            : other_batch ? throughput_text(base, head)
                                                          : size_text(before, after));
  if (!found.location.empty()) headline += ", " + found.location;
  if (!of_memory && has_ended(base) && has_ended(head))
    headline += "; the job takes " + format_ratio(head.job.seconds() / base.job.seconds());
  if (grown && known_location.empty())
    found.lines.push_back(line_text(*grown, of_memory ? metric : Metric{}));
  if (of_memory) return found;
  if (auto trend = kind == SegmentKind::steps ? trend_text(base, head) : std::nullopt)
    found.lines.push_back(std::move(*trend));
  if (head.job.loader_starts > base.job.loader_starts + 1) {
    found.lines.push_back(
        fmt::format("the loader's workers start again: {} -> {} starts. Make the loader once, with "
                    "persistent_workers=True",
                    base.job.loader_starts, head.job.loader_starts));
  }
  return found;
}

}  // namespace trainbench::inline analysis
