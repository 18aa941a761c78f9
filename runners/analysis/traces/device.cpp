#include "runners/analysis/traces/device.hpp"

namespace trainbench::inline analysis {

Device::Device(const Recording& recording, const Host& host) {
  const auto doing = [&](Activity activity) {
    return spans_of(recording.work, [&](const DeviceEvent& e) { return e.activity == activity; });
  };
  computing = doing(Activity::kernel);
  communicating = doing(Activity::collective);
  copying = doing(Activity::copy_in) | doing(Activity::copy_out);
  busy = computing | communicating | copying | doing(Activity::other_memory);
  for (const auto& call : recording.calls) {
    if (call.correlation != 0) calls_.try_emplace(call.correlation, &call);
  }
  // Work without a call was queued before the recording began, unless it follows the steps' own.
  const auto marked = host.window().hull();
  bool is_theirs = calls_.empty();
  for (const auto& work : recording.work) {
    const auto* call = call_for(work);
    // A copy has a stream of its own, and may overtake the kernels of an earlier step.
    if (call != nullptr) {
      const bool within =
          host.steps().empty() || (call->start >= marked.start && call->start <= marked.end);
      if (within) launched.push_back(&work);
      if (work.activity == Activity::kernel) is_theirs = within;
      continue;
    }
    if (is_theirs) launched.push_back(&work);
  }
  std::vector<Span> spans;
  spans.reserve(launched.size());
  for (const auto* work : launched) spans.push_back({work->start, work->end});
  own = Spans(std::move(spans));
}

const Event* Device::call_for(const DeviceEvent& work) const {
  const auto found = calls_.find(work.correlation);
  return found == calls_.end() ? nullptr : found->second;
}

}  // namespace trainbench::inline analysis
