// From the verdicts on a range's two ends to the commits behind them, case by case.
#pragma once

#include "runners/search/hunt.hpp"
#include "runners/search/journal.hpp"
#include "runners/search/rig.hpp"

namespace trainbench {

class Inquiry {
 public:
  Inquiry(const RunRequest& request, const Range& range, Journal& journal,
          const Narrator& narrator);

  // Adds the culprits, oldest first, and notes on what could not be done.
  void look_into(const Record& ends, Bisection& found);

  [[nodiscard]] bool ends_differ() const { return ends_differ_; }

 private:
  class Measurer;
  using Steps = std::vector<Step>;

  void look_into(const CaseResult& result, const std::vector<Verdict>& verdicts, Bisection& found);
  Steps follow_count(const CaseResult& result, const Verdict& verdict);
  Steps follow_noisy(const CaseResult& result, const Verdict& verdict, std::vector<Node> suspects,
                     Bisection& found);
  Culprit describe(const CaseResult& result, const Metric& metric, const Step& step);
  [[nodiscard]] double threshold_for(const CaseResult& result, const Metric& metric) const;

  const RunRequest& request_;
  Ancestry ancestry_;
  Journal& journal_;
  const Narrator& narrator_;
  Rig rig_;
  std::multimap<Node, Culprit> culprits_;
  bool ends_differ_ = false;
};

}  // namespace trainbench
