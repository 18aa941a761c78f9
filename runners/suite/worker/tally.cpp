#include "runners/suite/worker/tally.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace trainbench {
namespace {

constexpr std::size_t max_rows = 4000;  // Later rows drop their shapes, so that they merge.
constexpr std::size_t max_operator_events = 3000;
constexpr std::size_t max_events = 4000;  // Phases are still recorded after operators are cut off.

// A loop calls these to get at its next slice, so they neither make a run nor end one.
bool only_selects(const std::string& name) {
  static const std::unordered_set<std::string> names{
      "aten::alias",   "aten::as_strided", "aten::chunk",     "aten::contiguous", "aten::detach",
      "aten::empty",   "aten::expand",     "aten::flatten",   "aten::narrow",     "aten::permute",
      "aten::reshape", "aten::select",     "aten::slice",     "aten::split",      "aten::squeeze",
      "aten::t",       "aten::to",         "aten::transpose", "aten::unbind",     "aten::unsqueeze",
      "aten::view"};
  return names.contains(name);
}

std::string key_of(const Operator& call) {
  auto key = call.phase + call.name + call.type + (call.grad ? '+' : '-');
  for (const auto* lists : {&call.shapes, &call.strides}) {
    for (const auto& numbers : *lists) {
      key += static_cast<char>(numbers.size());
      key.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof numbers[0]);
    }
  }
  return key;
}

double rounded(double value, double units_in_one) {
  return std::round(value * units_in_one) / units_in_one;
}

}  // namespace

Operator& OperatorTotals::row_for(Operator&& call) {
  auto key = key_of(call);
  if (rows_.size() >= max_rows && !rows_.contains(key)) {
    call.shapes = call.strides = {};
    key = key_of(call);
  }
  const auto [entry, added] = rows_.try_emplace(std::move(key), rows_.size());
  if (added) {
    profile_.operators.push_back({.phase = std::move(call.phase),
                                  .name = std::move(call.name),
                                  .shapes = std::move(call.shapes),
                                  .strides = std::move(call.strides),
                                  .output = std::move(call.output),
                                  .grad = call.grad,
                                  .type = std::move(call.type)});
  }
  return profile_.operators[entry->second];
}

void OperatorTotals::add_call(Operator&& call, Clock::time_point start) {
  add_event(call.name, start, call.seconds, max_operator_events);
  const Operator figures{.seconds = call.seconds,
                         .copy_seconds = call.copy_seconds,
                         .flops = call.flops,
                         .bytes = call.bytes,
                         .host_reads = call.host_reads};
  auto& row = row_for(std::move(call));
  row.calls += 1;
  row.seconds += figures.seconds;
  row.copy_seconds += figures.copy_seconds;
  row.flops += figures.flops;
  row.bytes += figures.bytes;
  row.host_reads += figures.host_reads;
  if (only_selects(row.name)) return;
  const auto index = &row - profile_.operators.data();
  run_ = std::exchange(running_row_, index) == index ? run_ + 1 : 1;
  if (run_ > 1) row.longest_run = std::max(row.longest_run, run_);
}

void OperatorTotals::add_phase(const std::string& name, Clock::time_point start,
                               Clock::time_point end) {
  auto& phases = profile_.phases;
  const double seconds = Seconds(end - start).count();
  const auto found = std::ranges::find(phases, name, &PhaseTime::name);
  (found == phases.end() ? phases.emplace_back(PhaseTime{name}) : *found).seconds += seconds;
  add_event(name, start, seconds, max_events);
  running_row_ = -1;
}

void OperatorTotals::add_event(const std::string& name, Clock::time_point start, double seconds,
                               std::size_t limit) {
  auto& timeline = *profile_.timeline;
  if (timeline.name.size() >= limit) {
    ++timeline.dropped;
    return;
  }
  const auto [entry, added] = event_names_.try_emplace(name, std::ssize(timeline.names));
  if (added) timeline.names.push_back(name);
  timeline.name.push_back(entry->second);
  // Both ends are rounded, not the length, so that rounding cannot push a call out of its phase.
  const double from = Seconds(start - began_).count() * 1e6;
  timeline.start.push_back(rounded(from, 8));
  timeline.duration.push_back(rounded(from + seconds * 1e6, 8) - timeline.start.back());
}

std::pair<Work, Profile> OperatorTotals::finish(std::int64_t steps) && {
  const auto count = static_cast<double>(steps);
  const auto a_step = [&](double& seconds) { seconds = rounded(seconds / count, 1e9); };
  profile_.seconds = Seconds(Clock::now() - began_).count();
  PhaseTime other{.name = "other", .seconds = profile_.seconds};
  for (const auto& phase : profile_.phases) other.seconds -= phase.seconds;
  profile_.phases.push_back(other);
  a_step(profile_.seconds);
  for (auto& phase : profile_.phases) a_step(phase.seconds);

  // The rows are summed before dividing, so that the totals are exact.
  Work work{.fused_flops = fused_flops_ / count};
  for (auto& row : profile_.operators) {
    work.ops += row.calls;
    work.flops += row.flops;
    work.host_reads += row.host_reads;
    a_step(row.seconds);
    a_step(row.copy_seconds);
    for (double* figure : {&row.calls, &row.flops, &row.bytes, &row.host_reads}) *figure /= count;
  }
  for (double* figure : {&work.ops, &work.flops, &work.host_reads}) *figure /= count;
  return {work, std::move(profile_)};
}

}  // namespace trainbench
