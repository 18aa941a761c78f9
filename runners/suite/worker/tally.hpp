// Adds operator calls up as they end, so that memory does not grow with their number.
#pragma once

#include <string>
#include <unordered_map>
#include <utility>

#include "runners/model/protocol/profile.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench {

class OperatorTotals {
 public:
  // `call` describes one outermost call; its `calls` and `longest_run` are ignored.
  void add_call(Operator&& call, Clock::time_point start);
  void add_phase(const std::string& name, Clock::time_point start, Clock::time_point end);
  void add_fused_flops(double flops) { fused_flops_ += flops; }

  // Returns everything since construction, divided by `steps`.
  std::pair<Work, Profile> finish(std::int64_t steps) &&;

 private:
  Operator& row_for(Operator&& call);
  void add_event(const std::string& name, Clock::time_point start, double seconds,
                 std::size_t limit);

  Clock::time_point began_ = Clock::now();
  Profile profile_{.timeline = Timeline{}};
  std::unordered_map<std::string, std::size_t> rows_;
  std::unordered_map<std::string, std::int64_t> event_names_;
  std::ptrdiff_t running_row_ = -1;
  std::int64_t run_ = 0;
  double fused_flops_ = 0;
};

}  // namespace trainbench
