// Progress on standard error: one line that is rewritten on a terminal, and otherwise one plain
// line for each stage, and for every ten seconds of a long one.
#pragma once

#include <string>

#include "runners/system/text/units.hpp"

namespace trainbench::inline output {

class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(const std::string& stage, const std::string& detail = {});
  // Prints a line that later progress does not overwrite.
  void say(const std::string& text);
  void clear() const;

 private:
  bool terminal_;
  std::string stage_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_;
};

}  // namespace trainbench::inline output
