#include "runners/analysis/traces/operator_times.hpp"

#include <algorithm>
#include <map>

namespace trainbench::inline analysis {
namespace {

// A read waits for all the kernels before it, and those are charged to their own operators.
constexpr double longest_read = 50e-6;
// A recent GPU does about this many FLOPs in the time in which it writes one byte.
constexpr double flops_a_byte = 200;

double size_of(const Operator& row) { return row.flops / flops_a_byte + row.bytes + row.calls; }

}  // namespace

// A trace names the outermost operator, and an observer may see only those inside it. Kernels that
// match no row by name are shared among the other rows of their phase.
void add_device_times(Profile& profile) {
  // A key is a phase and a name, which may be empty.
  using Key = std::pair<std::string, std::string>;
  std::map<Key, double> seconds;
  for (const auto& row : profile.operators) seconds[{row.phase, row.name}];
  for (const auto& kernel : profile.device.value().kernels) {
    const Key named{kernel.phase, kernel.launched_by};
    seconds[seconds.contains(named) ? named : Key{kernel.phase, ""}] += kernel.seconds;
  }
  const auto key_of = [&](const Operator& row) {
    return Key{row.phase, seconds.at({row.phase, row.name}) > 0 ? row.name : ""};
  };
  std::map<Key, double> sizes;
  for (const auto& row : profile.operators) sizes[key_of(row)] += size_of(row);
  for (auto& row : profile.operators) {
    const auto key = key_of(row);
    if (row.host_reads > 0) row.seconds = std::min(row.seconds, row.calls * longest_read);
    if (sizes[key] > 0)
      row.seconds = std::max(row.seconds, seconds[key] * size_of(row) / sizes[key]);
  }
}

}  // namespace trainbench::inline analysis
