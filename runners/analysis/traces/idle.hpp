// Why a device was idle.
//
// A gap between two pieces of work lasts until the host asks for the next one. What the host was
// doing meanwhile is the cause: loading, compiling, planning for a new shape, or anything else. But
// a host that had waited for the device would otherwise have been that far ahead of it. So the idle
// time after a wait is charged to that wait, up to its length. What remains of a gap once the work
// was asked for is the device's own delay.
#pragma once

#include <map>

#include "runners/analysis/traces/device.hpp"
#include "runners/analysis/traces/host.hpp"
#include "runners/model/protocol/device_work.hpp"

namespace trainbench::inline analysis {

// A call in which the host could not go on until the device or its driver had caught up.
struct Wait {
  const Event* call;
  Idleness cause;
  Span span;  // This part of the host's time would be saved without it.
};
std::vector<Wait> waits_in(const Recording& recording, const Host& host, const Device& device);

// Assigns one cause to every moment of `window` at which the device is idle.
std::map<Idleness, Spans> idle_by_cause(const Recording& recording, const Host& host,
                                        const Device& device, const std::vector<Wait>& waits,
                                        Span window);

}  // namespace trainbench::inline analysis
