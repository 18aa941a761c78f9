#include "runners/analysis/diagnose/difference.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/device_text.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/diagnose/ranks.hpp"
#include "runners/analysis/diagnose/slowed_line.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t changes_shown = 5;
constexpr double share_of_change_worth_naming = 0.15;

using Forms = std::map<std::string, double>;

struct Totals {
  double calls = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  double host_reads = 0;
  // Each maps the text of one form of the inputs to its seconds.
  Forms shapes;
  Forms types;
  Forms layouts;
};

struct Move {
  std::string phase;
  std::string name;
  Totals before;
  Totals after;
  std::string location;  // The location refers to the newer code.

  [[nodiscard]] double change(double Totals::* figure) const {
    return after.*figure - before.*figure;
  }
};

// Returns the slowest form of input that the other side never had.
std::string form_only_in(const Forms& these, const Forms& those) {
  std::string found;
  double slowest = -1;
  for (const auto& [form, seconds] : these) {
    if (those.contains(form) || seconds <= slowest) continue;
    found = form;
    slowest = seconds;
  }
  return found;
}

// Returns an empty string if the forms are the same, or if one side did not record them.
std::string change_of_form(std::string_view noun, const Forms& before, const Forms& after) {
  const auto lost = form_only_in(before, after);
  const auto gained = form_only_in(after, before);
  if (before.empty() || after.empty() || (lost.empty() && gained.empty())) return {};
  return fmt::format("{} {} -> {}", noun, lost.empty() ? form_only_in(before, {}) : lost,
                     gained.empty() ? form_only_in(after, {}) : gained);
}

// Names the order of the axes in memory, which unlike the strides does not depend on size.
std::string layout_text(const Operator& row) {
  std::vector<std::string> parts(row.shapes.size(), "contiguous");
  for (std::size_t i = 0; i < std::min(parts.size(), row.strides.size()); ++i) {
    const auto& strides = row.strides[i];
    if (strides.empty()) continue;
    parts[i] = strides.size() == 4 && strides[1] == 1            ? "channels-last"
               : std::ranges::is_sorted(strides, std::greater()) ? "strided"
                                                                 : "transposed";
  }
  return fmt::format("{}", fmt::join(parts, " x "));
}

// Describes what changed about the calls themselves, as opposed to their time.
std::vector<std::string> changes_of_work(const Move& move) {
  std::vector<std::string> parts;
  const auto add = [&](double Totals::* figure, std::string_view noun) {
    if (move.change(figure) == 0) return;
    parts.push_back(fmt::format("{} -> {} {}", format_count(move.before.*figure),
                                format_count(move.after.*figure), noun));
  };
  add(&Totals::calls, "calls");
  add(&Totals::host_reads, "host reads");
  const auto shapes = change_of_form("shapes", move.before.shapes, move.after.shapes);
  if (shapes.empty()) add(&Totals::flops, "FLOPs");
  for (const auto& change : {shapes, change_of_form("type", move.before.types, move.after.types),
                             change_of_form("layout", move.before.layouts, move.after.layouts)}) {
    if (!change.empty()) parts.push_back(change);
  }
  return parts;
}

// Lists what `bench explain` finds in the newer side and not in the older.
std::vector<std::string> new_causes(const Measurement& before, const Measurement& after) {
  const auto& base = before.profile.value();
  const auto& head = after.profile.value();
  std::vector<std::string> lines;
  if (base.threads > 0 && head.threads > 0 && base.threads != head.threads)
    lines.push_back(fmt::format("threads: {} -> {}", base.threads, head.threads));
  if ((!base.waste || !head.waste) && (!base.traced || !head.traced)) return lines;
  const auto known = find_causes({before});
  for (const auto& finding : find_causes({after})) {
    const bool had = std::ranges::any_of(known, [&](const Finding& earlier) {
      return earlier.kind == finding.kind && 2 * earlier.share >= finding.share;
    });
    if (had || finding.kind == FindingKind::compute_bound ||
        finding.kind == FindingKind::slow_start || finding.kind == FindingKind::straggler)
      continue;
    lines.push_back(
        fmt::format("new: {}{}: {}", finding.kind, at_location(finding.location), finding.message));
  }
  return lines;
}

// Counters are all that there is to go on for a program that cannot be profiled.
std::vector<std::string> changed_counters(const Measurement& before, const Measurement& after) {
  constexpr double noticeable = 0.05;
  std::vector<std::string> lines;
  for (const auto& head : after.series.counters()) {
    const auto& name = head.metric.name;
    const auto* base = before.series.find(head.metric);
    if (base == nullptr || lines.size() == changes_shown ||
        std::abs(head.value - base->value) <= noticeable * std::abs(base->value))
      continue;
    // A change of CPU time that is small beside that of the whole explains nothing.
    const double whole = after.seconds.value_or(0) - before.seconds.value_or(0);
    if (name.ends_with("_seconds") && whole != 0 && (head.value - base->value) / whole < 0.25)
      continue;
    lines.push_back(fmt::format("{}: {} -> {}", name, head.metric.format(base->value),
                                head.metric.format(head.value)));
  }
  return lines;
}

double Totals::* figure_for(const std::string& metric, bool timed) {
  if (metric == "host_reads") return &Totals::host_reads;
  if (metric == "flops") return &Totals::flops;
  if (metric == "peak_bytes") return &Totals::bytes;
  return metric == "ops" || !timed ? &Totals::calls : &Totals::seconds;
}

std::vector<std::string> profile_difference(const Measurement& before, const Measurement& after,
                                            const std::string& metric,
                                            std::optional<double> time_ratio) {
  if (!before.profile || !after.profile) return changed_counters(before, after);
  const bool timed = before.profile->seconds > 0 && after.profile->seconds > 0;
  const double step_after = after.seconds.value_or(after.profile->seconds);
  const double step_before =
      time_ratio ? step_after / *time_ratio : before.seconds.value_or(before.profile->seconds);

  std::map<std::pair<std::string, std::string>, Move> operators;
  std::map<std::string, Move> phases;
  const auto collect = [&](const Profile& profile, double step, Totals Move::* side) {
    const double scale = timed ? step / profile.seconds : 0;
    for (const auto& phase : profile.phases)
      (phases[phase.name].*side).seconds = phase.seconds * scale;
    for (const auto& function : profile.functions) {  // The hottest line comes first.
      const auto name = function.name == "the top level" ? "Python code outside any function"
                                                         : "Python's " + function.name;
      auto& move =
          operators.try_emplace({function.phase, name}, Move{function.phase, name}).first->second;
      (move.*side).seconds += function.seconds * scale;
      if (side == &Move::after && move.location.empty()) move.location = function.location;
    }
    for (const auto& row : profile.operators) {
      auto& move =
          operators.try_emplace({row.phase, row.name}, Move{row.phase, row.name}).first->second;
      (move.*side).seconds += row.seconds * scale;
      if (side == &Move::after && row.seconds * scale >= move.after.seconds / 2)
        move.location = row.location;
      if (!row.type.empty()) (move.*side).types[row.type] += row.seconds;
      if (!row.shapes.empty()) {
        (move.*side).shapes[shapes_text(row)] += row.seconds;
        (move.*side).layouts[layout_text(row)] += row.seconds;
      }
      for (auto* totals : {&(move.*side), &(phases[row.phase].*side)}) {
        totals->calls += row.calls;
        totals->flops += row.flops;
        totals->bytes += row.bytes;
        totals->host_reads += row.host_reads;
      }
    }
  };
  collect(*before.profile, step_before, &Move::before);
  collect(*after.profile, step_after, &Move::after);
  if (phases.empty()) return {};

  const auto figure = figure_for(metric, timed);
  const auto size = [&](const Move& move) {
    return std::tuple(std::abs(move.change(figure)), std::abs(move.change(&Totals::seconds)));
  };
  const auto& [phase, most] =
      *std::ranges::max_element(phases, {}, [&](const auto& entry) { return size(entry.second); });
  std::vector<std::string> lines{
      figure == &Totals::seconds
          ? fmt::format("phase {}: {}", phase, time_change(most.before.seconds, most.after.seconds))
          : fmt::format("phase {} moved most", phase)};

  const auto on_device =
      figure == &Totals::seconds ? device_difference(before, after) : std::vector<std::string>{};

  std::vector<Move> moves;
  std::ranges::copy(std::views::values(operators), std::back_inserter(moves));
  std::ranges::stable_sort(moves, std::greater(), size);
  const double worth_naming = share_of_change_worth_naming * std::abs(step_after - step_before);
  bool same_work = true;
  for (const auto& move : moves) {
    auto parts = changes_of_work(move);
    same_work = same_work && parts.empty();
    const double moved = std::abs(move.change(figure));
    if (parts.empty() && moved <= (figure == &Totals::seconds ? worth_naming : 0)) continue;
    if (figure == &Totals::bytes) {
      parts.push_back(fmt::format("{} -> {} allocated", format_bytes(move.before.bytes),
                                  format_bytes(move.after.bytes)));
    }
    if (timed) parts.push_back(time_change(move.before.seconds, move.after.seconds));
    if (lines.size() <= changes_shown) {
      lines.push_back(fmt::format("{} in {}{}: {}", move.name, move.phase,
                                  at_location(move.location), fmt::join(parts, "; ")));
    }
  }
  auto causes = new_causes(before, after);
  if (const auto line = slowed_line(before, after, time_ratio))
    causes.insert(causes.begin(), line->text);
  if (same_work && on_device.empty() && causes.empty() && phase != "data") {
    const auto typed = [](const Profile& profile) {
      return std::ranges::any_of(profile.operators, [](auto& row) { return !row.type.empty(); });
    };
    lines.emplace_back(
        typed(*before.profile) == typed(*after.profile)
            ? "the operators, their calls and their shapes are the same: look at the libraries, "
              "the machine, or host code between operators"
            : "the calls and shapes match, but only one side recorded its types and threads");
  }
  // A file's phases and operators are the host's, and say nothing where the device's work moved.
  if (!on_device.empty() && !after.work) {
    const auto was = without_profiler(before);
    const auto now = without_profiler(after);
    if (std::abs(now.busy_seconds - was.busy_seconds) > std::abs(now.seconds - was.seconds) / 2)
      lines.clear();
  }
  causes.insert(causes.begin(), on_device.begin(), on_device.end());
  lines.insert(lines.begin() + (on_device.empty() ? 1 : 0), causes.begin(), causes.end());
  return lines;
}

}  // namespace

std::vector<std::string> explain_difference(const Measurement& before, const Measurement& after,
                                            const std::string& metric,
                                            std::optional<double> time_ratio) {
  auto lines = rank_difference(before.ranks, after.ranks);
  std::ranges::move(profile_difference(before, after, metric, time_ratio),
                    std::back_inserter(lines));
  return lines;
}

}  // namespace trainbench::inline analysis
