#include "runners/analysis/traces/cut_off.hpp"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "runners/analysis/traces/kernel_names.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double tolerated_share = 0.02;  // A few launches are always still queued at the end.
constexpr double fewest_lost = 3;

std::vector<bool> names_that_mention(const Recording& recording,
                                     std::initializer_list<std::string_view> parts) {
  std::vector<bool> found;
  found.reserve(recording.names.size());
  for (const auto& name : recording.names) found.push_back(mentions(name.substr(0, 60), parts));
  return found;
}

void drop_after(Recording& recording, double cut) {
  const auto marks = names_that_mention(recording, {"profilerstep"});
  double whole = -std::numeric_limits<double>::infinity();
  for (const auto& range : recording.ranges) {
    if (marks[range.name] && range.end <= cut) whole = std::max(whole, range.end);
  }
  const bool has_step = whole > -std::numeric_limits<double>::infinity();
  std::erase_if(recording.ranges, [&](const Range& range) { return range.end > cut; });
  std::erase_if(recording.calls, [&](const Event& call) { return call.start > cut; });
  recording.warnings.push_back(fmt::format(
      "the trace is cut off: its later launches have no kernels, as when the profiler's buffer "
      "fills. Only {} is explained. Record fewer steps",
      has_step ? "the time of its whole steps"
               : "the part before that, which holds no whole step and so no step's mark,"));
}

}  // namespace

void drop_cut_off_steps(Recording& recording) {
  std::unordered_set<std::int64_t> answered;
  for (const auto& work : recording.work) answered.insert(work.correlation);
  const auto is_launch = names_that_mention(recording, {"launchkernel", "graphlaunch"});
  const auto is_graph = names_that_mention(recording, {"graphlaunch"});
  bool lost_a_graph = false;  // One launch of a graph may be a whole step.
  double launches = 0;
  double lost = 0;
  double lost_at_end = 0;
  const Event* last = nullptr;
  for (const auto& call : recording.calls) {
    if (!is_launch[call.name]) continue;
    ++launches;
    if (answered.contains(call.correlation)) {
      last = &call;
      lost += std::exchange(lost_at_end, 0);
      lost_a_graph = false;
    } else {
      lost_a_graph = lost_a_graph || is_graph[call.name];
      ++lost_at_end;
    }
  }
  const double tolerated = std::max(fewest_lost, tolerated_share * launches);
  if (lost > tolerated || (last == nullptr && launches > 0)) {
    recording.warnings.push_back(fmt::format(
        "{} of its {} launches have no kernel, so the device may look idler than it was",
        format_count(last == nullptr ? launches : lost), format_count(launches)));
  }
  if (last == nullptr) return;
  // The launches themselves may be missing too, and then only their operators are left.
  const auto computes =
      names_that_mention(recording, {"aten::mm", "aten::addmm", "aten::bmm", "aten::convolution"});
  const auto unlaunched = std::ranges::count_if(recording.ranges, [&](const Range& range) {
    return computes[range.name] && range.start > recording.calls.back().end;
  });
  if (lost_a_graph || lost_at_end > tolerated || static_cast<double>(unlaunched) > fewest_lost)
    drop_after(recording, last->end);
}

}  // namespace trainbench::inline analysis
