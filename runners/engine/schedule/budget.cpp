#include "runners/engine/schedule/budget.hpp"

#include <algorithm>

namespace trainbench::inline engine {
namespace {

using namespace std::chrono_literals;

// Work that has begun may overrun by this share of the budget before it is cut off.
constexpr double slack = 0.04;
// A run that is over its budget anyway still gets the turns and the evidence that cost a moment.
constexpr Seconds moment_for_turns = 1s;
constexpr Seconds moment_for_evidence = 2s;

Clock::time_point later_by(Clock::time_point time, Seconds more) {
  return time + std::chrono::duration_cast<Clock::duration>(more);
}

}  // namespace

Budget::Budget(Seconds total, bool given, Clock::time_point start)
    : total_(total), given_(given), end_(later_by(start, total)) {}

std::optional<Clock::time_point> Budget::allow(Priority priority, Seconds cost) const {
  const auto never = Clock::time_point::max();
  if (priority == Priority::required || end_ == never) return never;
  if (!given_ && priority != Priority::optional) return never;
  const auto end = priority == Priority::evidence ? evidence_end_ : share_end_;
  if (cost >= end - Clock::now()) return std::nullopt;
  return given_ ? later_by(std::max(end, end_), slack * total_) : never;
}

// What the later groups must have is still unknown, so the earlier ones share a twentieth of the
// budget. The last one leaves two thirds of the rest for the evidence.
Seconds Budget::for_first_turns(std::size_t groups_to_come, std::size_t groups) const {
  if (!given_) return Seconds::max();
  const Seconds left = end_ - Clock::now();
  if (left <= 0s) return moment_for_turns / static_cast<double>(groups);
  if (groups_to_come == 0) return left / 3;
  return std::min(left / 3, total_ / 20 / static_cast<double>(groups - 1));
}

Seconds Budget::for_same_steps(std::size_t groups_to_come) const {
  if (!given_) return Seconds::max();
  const Seconds left = end_ - Clock::now();
  return (left <= 0s ? moment_for_turns : left / 2) / static_cast<double>(groups_to_come + 1);
}

void Budget::end_required_work() {
  if (Clock::now() > end_ && evidence_end_ == end_)
    evidence_end_ = later_by(Clock::now(), moment_for_evidence);
}

void Budget::share_out(double share) {
  const auto now = Clock::now();
  if (end_ != Clock::time_point::max()) share_end_ = later_by(now, share * (end_ - now));
}

}  // namespace trainbench::inline engine
