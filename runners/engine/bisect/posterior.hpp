// Estimates each commit's probability of being the first slow one, from noisy comparisons.
//
// Plain bisection believes every answer, so one wrong answer loses the culprit for good. Here a
// probe only moves probability. A commit that holds the culprit should be slower than the good end,
// by the whole slowdown or by a part of it, and any other should not. The next probe is the one
// that divides the probability most evenly, which comes back to a doubtful answer by itself.
#pragma once

#include <map>
#include <optional>

#include "runners/engine/bisect/ancestry.hpp"

namespace trainbench::inline engine {

struct Slowdown {
  double whole = 0;
  double smallest = 0;  // Any smaller slowdown is ignored. All three are log ratios.
  double noise = 0;     // One probe has this standard deviation, which is 0 for an exact count.
};

class Posterior {
 public:
  Posterior(const Ancestry& ancestry, Nodes candidates, const Slowdown& slowdown);

  void observe(Node probed, double log_ratio) { seen_[probed].push_back(log_ratio); }
  void downweight(const Nodes& cleared);

  // Returns nothing once no commit outside `broken` would be informative.
  [[nodiscard]] std::optional<Node> next_probe(const Nodes& broken) const;
  // Returns the earliest commit outside `broken` that probably contains the culprit.
  [[nodiscard]] Node likeliest(const Nodes& broken) const;

 private:
  [[nodiscard]] double log_odds_of_slow(const std::vector<double>& log_ratios) const;
  [[nodiscard]] std::map<Node, double> chances_of_slow(const Nodes& broken) const;

  const Ancestry& ancestry_;
  Nodes candidates_;
  Slowdown slowdown_;
  std::map<Node, std::vector<double>> seen_;
  std::vector<double> log_priors_;
};

}  // namespace trainbench::inline engine
