// What the host did in a recording: its steps, their phases, and the operators that it called.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runners/analysis/traces/recording.hpp"
#include "runners/analysis/traces/spans.hpp"

namespace trainbench::inline analysis {

class Host {
 public:
  explicit Host(const Recording& recording);

  // Returns the profiler's step marks, of which there may be none.
  [[nodiscard]] const std::vector<Span>& steps() const { return steps_; }
  // The window covers the steps, or the whole recording if it has none.
  [[nodiscard]] const Spans& window() const { return window_; }
  // The phases fill the window, and no two overlap.
  [[nodiscard]] const std::vector<std::pair<std::string, Spans>>& phases() const { return phases_; }
  [[nodiscard]] const Spans& loading() const { return phases_.front().second; }
  // Returns the time inside collectives of a backend that runs on the host.
  [[nodiscard]] const Spans& communicating() const { return communicating_; }
  [[nodiscard]] const Spans& compiling() const { return compiling_; }
  [[nodiscard]] bool is_operator(const Event& range) const { return is_operator_[range.name]; }
  // Returns the outermost operators of each thread.
  [[nodiscard]] const std::map<std::uint32_t, std::vector<Event>>& operators() const {
    return operators_;
  }

  [[nodiscard]] std::string_view phase_at(double time) const;
  [[nodiscard]] const Event* operator_around(const Event& call) const;

 private:
  [[nodiscard]] Spans transfers(const Recording& recording) const;

  std::vector<Span> steps_;
  Spans window_;
  std::vector<std::pair<std::string, Spans>> phases_;
  Spans communicating_;
  Spans compiling_;
  std::vector<bool> is_operator_;
  std::map<std::uint32_t, std::vector<Event>> operators_;
};

}  // namespace trainbench::inline analysis
