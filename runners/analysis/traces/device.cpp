#include "runners/analysis/traces/device.hpp"

namespace trainbench::inline analysis {

Device::Device(const Recording& recording) {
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
}

const Event* Device::call_for(const DeviceEvent& work) const {
  const auto found = calls_.find(work.correlation);
  return found == calls_.end() ? nullptr : found->second;
}

}  // namespace trainbench::inline analysis
