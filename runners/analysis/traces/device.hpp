// What the device did in a recording, and which of the host's calls asked for it.
#pragma once

#include <unordered_map>

#include "runners/analysis/traces/host.hpp"
#include "runners/analysis/traces/recording.hpp"
#include "runners/analysis/traces/spans.hpp"

namespace trainbench::inline analysis {

struct Device {
  Device(const Recording& recording, const Host& host);

  // Returns null for work that was launched before the recording began.
  [[nodiscard]] const Event* call_for(const DeviceEvent& work) const;

  Spans computing;
  Spans communicating;
  Spans copying;  // Only copies to or from the host count.
  Spans busy;     // This covers all of the above, and work on the device's own memory.
  // The steps launched this work, however much later it ran. It is in order of start.
  std::vector<const DeviceEvent*> launched;
  Spans own;  // That work runs at these times.

 private:
  std::unordered_map<std::int64_t, const Event*> calls_;
};

}  // namespace trainbench::inline analysis
