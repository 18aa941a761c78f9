// What the device did in a recording, and which of the host's calls asked for it.
#pragma once

#include <unordered_map>

#include "runners/analysis/traces/recording.hpp"
#include "runners/analysis/traces/spans.hpp"

namespace trainbench::inline analysis {

struct Device {
  explicit Device(const Recording& recording);

  // Null for work that was asked for before the recording began.
  [[nodiscard]] const Event* call_for(const DeviceEvent& work) const;

  Spans computing;
  Spans communicating;
  Spans copying;  // to or from the host
  Spans busy;     // with any of those, or with its own memory

 private:
  std::unordered_map<std::int64_t, const Event*> calls_;
};

}  // namespace trainbench::inline analysis
