// What is said about a script beside its verdicts.
#pragma once

#include "runners/output/messages/describe.hpp"

namespace trainbench::inline output {

struct Remark {
  std::string text;
  bool unwelcome = false;
  bool lists_segments = false;  // A page that has a table of them leaves this out.
};

// Says how the case's derived metrics and training compare with its reference's.
std::vector<Remark> remarks_on(const CaseResult& result, const Verdicts& verdicts);

// Gives "2,900 samples a second; resident memory 312 MiB; set-up 1.2 s".
std::string metrics_text(const CaseResult& result);

// Gives "slower a step, and more samples a second", or nothing if the two ratios agree.
std::string trade_text(double time_ratio, double rate_ratio);

}  // namespace trainbench::inline output
