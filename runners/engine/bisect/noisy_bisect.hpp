// Finds the commits that make up a slowdown. An Oracle does the measuring, so tests can fake it.
//
// Probes lead to a suspect. A retest then compares the suspect with its parent in fresh launches,
// because the probes that chose it are biased against it. While the culprits so far leave part of
// the slowdown unexplained, the segments before, between and after them get a retest too. Where
// they explain more than all of it, a later commit has won some back, and that is found in the same
// way. A slowdown that was undone can also hide a later one of its size. So the commits that
// rewrite a culprit's lines are retested as well.
#pragma once

#include <set>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/engine/bisect/posterior.hpp"

namespace trainbench::inline engine {

class Oracle {
 public:
  virtual ~Oracle() = default;
  // Returns false if the commit does not build or start, or has failed a comparison.
  virtual bool runs(Node commit) = 0;
  // Launches each commit once, and returns a log ratio that is positive where `commit` is worse.
  // Returns nothing if either launch failed.
  virtual std::optional<double> compare(Node commit, Node reference) = 0;
  // Returns the later commits that change its lines and so may have undone it, oldest first.
  virtual std::vector<Node> rewrites_of(Node commit) = 0;
};

struct CommitChange {
  Node commit = 0;
  Node parent = 0;             // Commits that do not run are skipped to find the parent.
  std::vector<Node> untested;  // These lie between the parent and the commit.
  Estimate size;
};

// Estimates one probe's standard deviation from repeated launches of one pair of commits.
double noise_of_a_probe(const std::vector<double>& log_ratios);

// Estimates the log ratio of the bad end to the good one. If the gate stopped after too few pairs
// to estimate their variance, the noise of a probe is assumed.
Estimate size_of_the_whole(const std::vector<double>& log_ratios);

class NoisyBisect {
 public:
  // `smallest` and `noise` are as in Slowdown.
  NoisyBisect(const Ancestry& ancestry, Oracle& oracle, double smallest, double noise);

  // Returns how much worse `commit` is, if fresh launches confirm that it is worse.
  std::optional<Estimate> retest(Node commit, Node reference) {
    return retest(commit, reference, smallest_);
  }

  // Retests the two ends when the gate's budget ran out before it could tell them apart.
  std::optional<Estimate> retest_ends(const Estimate& so_far);

  // Returns the culprits, oldest first. `whole` is the log ratio of the bad end to the good one.
  // The suspects are retested before any search.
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
  std::vector<CommitChange> changes_;  // Speed-ups are included.
  double direction_ = 1;               // The sign is -1 during the search for a speed-up.
  std::set<std::tuple<Node, Node, double>> searched_;
};

}  // namespace trainbench::inline engine
