// The peak rates of the cards that people train on. docs/reference/findings.md lists their sources.
#pragma once

#include <optional>

#include "runners/analysis/traces/recording.hpp"
#include "runners/model/protocol/device_work.hpp"

namespace trainbench::inline analysis {

// Goes by the card's name, or else by its architecture and its number of multiprocessors.
std::optional<Peaks> peaks_of(const DeviceProperties& device);

}  // namespace trainbench::inline analysis
