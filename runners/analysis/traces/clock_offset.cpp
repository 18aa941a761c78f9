#include "runners/analysis/traces/clock_offset.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

// An idle device starts a kernel 5 to 20 microseconds after its launch began. These are in
// microseconds too.
constexpr double shortest_delay = 5;
constexpr double idle_gap = 10;
constexpr double usual_spread = 25;
constexpr double plain_offset = 100;
constexpr std::size_t fewest_launches = 20;

// Returns the delays from launch to start of the work that found the device idle, in order.
std::vector<double> delays_when_idle(const Recording& recording) {
  std::unordered_map<std::int64_t, double> launched;
  for (const auto& call : recording.calls) launched.try_emplace(call.correlation, call.start);
  launched.erase(0);
  std::vector<double> delays;
  double busy_until = recording.work.front().start;
  for (const auto& work : recording.work) {
    const auto call = launched.find(work.correlation);
    if (work.start > busy_until + idle_gap && call != launched.end())
      delays.push_back(work.start - call->second);
    busy_until = std::max(busy_until, work.end);
  }
  std::ranges::sort(delays);
  return delays;
}

}  // namespace

void remove_clock_offset(Recording& recording) {
  if (recording.work.empty()) return;
  const auto delays = delays_when_idle(recording);
  if (delays.size() < fewest_launches) return;
  // Work that waits for another stream or process is late too, but not always by the same time.
  const double least = delays[delays.size() / 100];
  const double offset = least - shortest_delay;
  if (std::abs(offset) < plain_offset || delays[delays.size() / 2] > least + usual_spread) return;
  for (auto& work : recording.work) {
    work.start -= offset;
    work.end -= offset;
  }
  recording.warnings.push_back(
      fmt::format("the device's clock is {} {} the host's, so its times were moved by that much",
                  format_seconds(std::abs(offset) / 1e6), offset > 0 ? "ahead of" : "behind"));
}

}  // namespace trainbench::inline analysis
