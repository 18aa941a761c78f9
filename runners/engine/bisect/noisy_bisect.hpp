// Finds the commits that make up a slowdown. It launches nothing itself, so tests can answer it.
//
// Probes lead to a suspect. A retest then compares the suspect with its parent in fresh launches,
// which the search has not chosen it by. While the culprits so far leave part of the slowdown
// unexplained, the segments before, between and after them get a retest too. Where they explain
// more than all of it, a later commit has won some back, and that is found in the same way.
// A slowdown that was undone can also hide a later one of its size. So the commits that rewrite a
// culprit's lines are retested as well.
#pragma once

#include <set>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/engine/bisect/posterior.hpp"

namespace trainbench::inline engine {

class Oracle {
 public:
  virtual ~Oracle() = default;
  // False if it does not build or start, or has failed a comparison.
  virtual bool runs(Node commit) = 0;
  // From one fresh launch of each: the log of a ratio that is above 1 where `commit` is worse.
  // Nothing if either failed.
  virtual std::optional<double> compare(Node commit, Node reference) = 0;
  // Later commits that change its lines, and so may have undone it. Oldest first.
  virtual std::vector<Node> rewrites_of(Node commit) = 0;
};

struct CommitChange {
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

class NoisyBisect {
 public:
  // `smallest` and `noise` are as in Slowdown.
  NoisyBisect(const Ancestry& ancestry, Oracle& oracle, double smallest, double noise);

  // By how much `commit` is worse, if fresh launches show that it is.
  std::optional<Estimate> retest(Node commit, Node reference) {
    return retest(commit, reference, smallest_);
  }

  // Where the gate's budget ended before it could say whether they differ.
  std::optional<Estimate> retest_ends(const Estimate& so_far);

  // Oldest first. `whole` is the bad end over the good one. The suspects are retested first.
  std::vector<CommitChange> culprits(const Estimate& whole, const std::vector<Node>& suspects = {});

 private:
  struct Segment {
    Node from;
    Node to;
    double slowdown;
  };

  bool runs(Node commit);
  std::optional<double> unexplained(Node commit, Node reference);
  std::optional<Estimate> retest(Node commit, Node reference, double expected);
  CommitChange change_at(Node commit);
  bool confirm(CommitChange& step);
  std::optional<CommitChange> locate(const Segment& segment);
  void add_culprit(CommitChange step);
  void look_for_its_undoing(const CommitChange& step);
  [[nodiscard]] std::vector<CommitChange> lasting_slowdowns() const;
  std::optional<Segment> next_segment(const Estimate& whole);
  [[nodiscard]] Nodes candidates_in(Node from, Node to) const;

  const Ancestry& ancestry_;
  Oracle& oracle_;
  double smallest_;
  double noise_;
  Nodes broken_;
  std::vector<CommitChange> changes_;  // speed-ups too
  double direction_ = 1;               // -1 while it looks for a speed-up
  std::set<std::tuple<Node, Node, double>> searched_;
};

}  // namespace trainbench::inline engine
