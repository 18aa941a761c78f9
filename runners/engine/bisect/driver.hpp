// Searches case by case for the commits behind the verdicts on a range's two ends.
#pragma once

#include "runners/engine/bisect/commit_runner.hpp"
#include "runners/engine/bisect/gauge.hpp"
#include "runners/engine/bisect/journal.hpp"
#include "runners/engine/bisect/noisy_bisect.hpp"

namespace trainbench::inline engine {

class BisectDriver {
 public:
  BisectDriver(const RunRequest& request, const Range& range, Journal& journal,
               const ProgressSink& sink);

  // Adds the culprits, oldest first, and notes on what could not be done.
  void search(const Record& ends, Bisection& found);

  [[nodiscard]] bool ends_differ() const { return ends_differ_; }

 private:
  class Measurer;
  using CommitChanges = std::vector<CommitChange>;
  struct Trail {
    Gauge gauge;
    std::vector<double> log_ratios;  // The gauge gave these for the two ends.
  };

  void search(const CaseResult& result, const std::vector<Verdict>& verdicts, Bisection& found);
  CommitChanges follow_count(const CaseResult& result, const Verdict& verdict);
  Trail cheapest_trail(const CaseResult& result, const Verdict& verdict);
  CommitChanges follow_noisy(const CaseResult& result, const Verdict& verdict, const Trail& trail,
                             std::vector<Node> suspects, Bisection& found);
  Culprit describe(const CaseResult& result, const Gauge& gauge, const CommitChange& step);
  void add_profile(Culprit& culprit, const CaseResult& result, const Metric& metric,
                   const CommitChange& step);
  void add_job(Culprit& culprit, const CaseResult& result, const Gauge& gauge,
               const CommitChange& step);
  [[nodiscard]] double threshold_for(const CaseResult& result, const Metric& metric) const;

  const RunRequest& request_;
  Ancestry ancestry_;
  Journal& journal_;
  const ProgressSink& sink_;
  CommitRunner runner_;
  std::multimap<Node, Culprit> culprits_;
  bool ends_differ_ = false;
};

}  // namespace trainbench::inline engine
