#include "runners/analysis/traces/idle.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

// These are in microseconds. A convolution with a cached plan takes the host under a tenth of that.
constexpr double planning_time = 1000;
constexpr double long_kernel = 20;  // A shorter one may end before even a usual launch returns.

std::optional<Idleness> cause_in_name(std::string_view call) {
  if (mentions(call, {"synchronize"})) return Idleness::synchronise;
  if (mentions(call, {"malloc", "free", "hostalloc", "hostregister", "hostunregister", "memalloc",
                      "memcreate", "memmap", "memunmap", "memrelease", "memsetaccess"}))
    return Idleness::allocator;
  return std::nullopt;
}

// CUDA_LAUNCH_BLOCKING shows as launches that return only once their kernel has ended.
bool launches_block(const Device& device) {
  double long_kernels = 0;
  double waited_for = 0;
  for (const auto* work : device.launched) {
    const auto* call = device.call_for(*work);
    if (call == nullptr || work->activity != Activity::kernel ||
        work->end - work->start < long_kernel || call->start > work->start)
      continue;
    ++long_kernels;
    waited_for += call->end >= work->end ? 1 : 0;
  }
  return waited_for >= std::max(10.0, 0.8 * long_kernels);
}

// cuDNN builds a plan, and autotunes if it may, when it first meets a shape. That call then spends
// far longer outside its launches than a later one does.
Spans planning(const Recording& recording, const Device& device) {
  std::vector<bool> plans;
  std::ranges::transform(recording.names, std::back_inserter(plans), [](const std::string& name) {
    return name.starts_with("aten::") &&
           mentions(name, {"cudnn_", "miopen_", "convolution_backward"});
  });
  std::map<std::uint32_t, std::vector<Span>> by_thread;
  for (const auto* work : device.launched) {
    if (const auto* call = device.call_for(*work))
      by_thread[call->place].push_back({call->start, call->end});
  }
  std::map<std::uint32_t, Spans> launching;
  for (auto& [thread, calls] : by_thread) launching[thread] = Spans(std::move(calls));
  const auto allocating = spans_of(recording.calls, [&](const Event& call) {
    return call.end - call.start > long_kernel &&
           cause_in_name(recording.names[call.name]) == Idleness::allocator;
  });
  std::set<std::pair<std::uint32_t, std::uint32_t>> seen;
  std::vector<Span> spans;
  for (const auto& range : recording.ranges) {
    if (!plans[range.name]) continue;
    const bool is_new = range.inputs == 0 || seen.emplace(range.name, range.inputs).second;
    const Span span{range.start, range.end};
    const double launches = launching[range.place].length_in(span);
    if (is_new && launches > 0 &&
        span.length() - launches - allocating.length_in(span) > planning_time)
      spans.push_back(span);
  }
  return Spans(std::move(spans));
}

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

std::vector<Wait> waits_in(const Recording& recording, const Host& host, const Device& device) {
  std::unordered_map<const Event*, const DeviceEvent*> asked;
  std::set<std::uint32_t> launching;  // A watchdog's or a loader's thread holds nothing up.
  const bool blocking = launches_block(device);
  for (const auto& work : recording.work) {
    const auto* call = device.call_for(work);
    if (call == nullptr) continue;
    if (work.activity == Activity::kernel) launching.insert(call->place);
    if (blocking || work.activity == Activity::copy_in || work.activity == Activity::copy_out)
      asked[call] = &work;
  }
  std::vector<std::optional<Idleness>> causes;
  std::ranges::transform(recording.names, std::back_inserter(causes), cause_in_name);
  std::vector<Wait> waits;
  std::map<std::uint32_t, bool> has_just_copied_in;
  for (const auto& call : recording.calls) {
    if (!launching.contains(call.place)) continue;
    const auto found = asked.find(&call);
    const auto* work = found == asked.end() ? nullptr : found->second;
    const bool copies_in = work != nullptr && work->activity == Activity::copy_in;
    const bool after_copy = std::exchange(has_just_copied_in[call.place], copies_in);
    Wait wait{&call, Idleness::synchronise, {call.start, call.end}};
    if (work != nullptr) {
      if (call.end <= work->start) continue;  // The work was only queued.
      if (copies_in) wait.cause = Idleness::copies;
      if (!copies_in && work->activity != Activity::copy_out)
        wait = {&call, Idleness::blocking_launches, {std::max(call.start, work->start), call.end}};
    } else if (const auto cause = causes[call.name]) {
      wait.cause = cause == Idleness::synchronise && after_copy ? Idleness::copies : *cause;
    } else {
      continue;
    }
    // An operator that exists only to read a value costs its whole time.
    const auto* around = host.operator_around(call);
    if (wait.cause == Idleness::synchronise && around != nullptr &&
        mentions(recording.names[around->name], {"::item", "::is_nonzero", "::_local_scalar"}))
      wait.span = {around->start, around->end};
    waits.push_back(wait);
  }
  return waits;
}

std::map<Idleness, Spans> idle_by_cause(const Recording& recording, const Host& host,
                                        const Device& device, const std::vector<Wait>& waits,
                                        Span window) {
  const auto gaps = Spans({window}) - device.busy;
  const auto late = host_was_late(recording, device, gaps);
  std::map<Idleness, std::vector<Span>> blamed;
  for (const auto& wait : waits) blamed[wait.cause].push_back(wait.span);

  // Time inside a wait is charged to it already, and uses up none of the lead that it lost.
  auto after_waits = late;
  for (const auto& [cause, spans] : blamed) after_waits = after_waits - Spans(spans);
  std::map<Idleness, double> lead_lost;
  auto wait = waits.begin();
  for (auto part : after_waits.parts()) {
    for (; wait != waits.end() && wait->span.start <= part.start; ++wait)
      lead_lost[wait->cause] += device.computing.length_in(wait->span);
    for (auto& [cause, lead] : lead_lost) {
      const double charged = std::min(lead, part.length());
      blamed[cause].push_back({part.start, part.start + charged});
      part.start += charged;
      lead -= charged;
    }
  }

  std::map<Idleness, Spans> idle{{Idleness::queued, gaps - late}};
  auto left = late;
  for (const auto& [cause, spans] :
       {std::pair(Idleness::loader, host.loading()),
        std::pair(Idleness::compiler, host.compiling()),
        std::pair(Idleness::new_shapes, planning(recording, device))}) {
    idle[cause] = left & spans;
    left = left - spans;
  }
  for (auto& [cause, spans] : blamed) {
    idle[cause] = left & Spans(std::move(spans));
    left = left - idle[cause];
  }
  idle[Idleness::host] = left;
  return idle;
}

}  // namespace trainbench::inline analysis
