// Finds the commits that make up a slowdown. It launches nothing itself, so tests can answer it.
//
// Probes lead to a suspect. A hearing then compares the suspect with its parent in fresh launches,
// which the search has not chosen it by. While the culprits so far leave part of the slowdown
// unexplained, the stretches before, between and after them get a hearing too. Where they explain
// more than all of it, a later commit has won some back, and that is found in the same way.
// A slowdown that was undone can also hide a later one of its size. So the commits that rewrite a
// culprit's lines are heard as well.
#pragma once

#include <set>

#include "runners/search/belief.hpp"
#include "runners/stats/estimate.hpp"

namespace trainbench {

class Witness {
 public:
  virtual ~Witness() = default;
  // False if it does not build or start, or has failed a comparison.
  virtual bool runs(Node commit) = 0;
  // From one fresh launch of each: the log of a ratio that is above 1 where `commit` is worse.
  // Nothing if either failed.
  virtual std::optional<double> compare(Node commit, Node reference) = 0;
  // Later commits that change its lines, and so may have undone it. Oldest first.
  virtual std::vector<Node> rewrites_of(Node commit) = 0;
};

struct Step {
  Node commit = 0;
  Node parent = 0;             // the nearest that runs
  std::vector<Node> untested;  // between the two
  Estimate size;
};

// Its standard deviation, from launches of one pair.
double noise_of_a_probe(const std::vector<double>& log_ratios);

// The bad end over the good one. The gate may have stopped after too few pairs for an error of
// their own.
Estimate size_of_the_whole(const std::vector<double>& log_ratios);

class Hunt {
 public:
  // `smallest` and `noise` are as in Slowdown.
  Hunt(const Ancestry& ancestry, Witness& witness, double smallest, double noise);

  // By how much `commit` is worse, if fresh launches show that it is.
  std::optional<Estimate> hear(Node commit, Node reference) {
    return hear(commit, reference, smallest_);
  }

  // Where the gate's budget ended before it could say whether they differ.
  std::optional<Estimate> hear_ends_again(const Estimate& so_far);

  // Oldest first. `whole` is the bad end over the good one. The suspects are heard first.
  std::vector<Step> culprits(const Estimate& whole, const std::vector<Node>& suspects = {});

 private:
  struct Stretch {
    Node from;
    Node to;
    double slowdown;
  };

  bool runs(Node commit);
  std::optional<double> unexplained(Node commit, Node reference);
  std::optional<Estimate> hear(Node commit, Node reference, double expected);
  Step step_at(Node commit);
  bool confirm(Step& step);
  std::optional<Step> locate(const Stretch& stretch);
  void convict(Step step);
  void look_for_its_undoing(const Step& step);
  [[nodiscard]] std::vector<Step> lasting_slowdowns() const;
  std::optional<Stretch> next_stretch(const Estimate& whole);
  [[nodiscard]] Nodes candidates_in(Node from, Node to) const;

  const Ancestry& ancestry_;
  Witness& witness_;
  double smallest_;
  double noise_;
  Nodes broken_;
  std::vector<Step> steps_;  // speed-ups too
  double direction_ = 1;     // -1 while it looks for a speed-up
  std::set<std::tuple<Node, Node, double>> searched_;
};

}  // namespace trainbench
