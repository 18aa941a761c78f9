#include "runners/analysis/traces/idle.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace trainbench::inline analysis {
namespace {

bool synchronises(std::string_view call) { return call.find("Synchronize") != call.npos; }

// Returns the part of each gap in which the host had not yet launched the next work.
Spans host_was_late(const Recording& recording, const Device& device, const Spans& gaps) {
  std::vector<Span> late;
  for (const auto& gap : gaps.parts()) {
    const auto next = std::ranges::lower_bound(recording.work, gap.end, {}, &Event::start);
    const auto* call = next == recording.work.end() ? nullptr : device.call_for(*next);
    if (call != nullptr) {
      late.push_back({gap.start, std::min(gap.end, call->end)});
    } else if (next == recording.work.end() || recording.calls.empty()) {
      late.push_back(gap);
    }
  }
  return Spans(std::move(late));
}

}  // namespace

std::vector<Wait> waits_in(const Recording& recording, const Device& device) {
  std::unordered_map<const Event*, Activity> asked;
  std::set<std::uint32_t> launching;  // A watchdog's or a loader's thread holds nothing up.
  for (const auto& work : recording.work) {
    const auto* call = device.call_for(work);
    if (call == nullptr) continue;
    if (work.activity == Activity::kernel) launching.insert(call->place);
    if (work.activity == Activity::copy_in || work.activity == Activity::copy_out)
      asked[call] = work.activity;
  }
  std::vector<Wait> waits;
  std::map<std::uint32_t, bool> has_just_copied_in;
  for (const auto& call : recording.calls) {
    if (!launching.contains(call.place)) continue;
    const auto copy = asked.find(&call);
    const bool copies_in = copy != asked.end() && copy->second == Activity::copy_in;
    const bool after_copy = std::exchange(has_just_copied_in[call.place], copies_in);
    if (copy != asked.end() || synchronises(recording.names[call.name])) {
      const bool for_copy = copy == asked.end() ? after_copy : copies_in;
      waits.push_back({&call, for_copy ? Idleness::copies : Idleness::synchronise});
    }
  }
  return waits;
}

std::map<Idleness, Spans> idle_by_cause(const Recording& recording, const Host& host,
                                        const Device& device, Span window) {
  const auto gaps = Spans({window}) - device.busy;
  const auto late = host_was_late(recording, device, gaps);
  const auto waits = waits_in(recording, device);
  std::map<Idleness, std::vector<Span>> blamed;
  for (const auto& [call, cause] : waits) blamed[cause].push_back({call->start, call->end});

  std::map<Idleness, double> lead_lost;
  auto wait = waits.begin();
  for (auto part : late.parts()) {
    for (; wait != waits.end() && wait->call->start < part.end; ++wait)
      lead_lost[wait->cause] += device.computing.length_in({wait->call->start, wait->call->end});
    for (auto& [cause, lead] : lead_lost) {
      const double used_for_detection = std::min(lead, part.length());
      blamed[cause].push_back({part.start, part.start + used_for_detection});
      part.start += used_for_detection;
      lead -= used_for_detection;
    }
  }

  std::map<Idleness, Spans> idle{{Idleness::loader, late & host.loading()},
                                 {Idleness::queued, gaps - late}};
  auto left = late - host.loading();
  for (auto& [cause, spans] : blamed) {
    idle[cause] = left & Spans(std::move(spans));
    left = left - idle[cause];
  }
  idle[Idleness::host] = left;
  return idle;
}

}  // namespace trainbench::inline analysis
