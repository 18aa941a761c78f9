#include "runners/engine/bisect/noisy_bisect.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runners/analysis/gate/rule.hpp"

namespace trainbench::inline engine {
namespace {

constexpr double false_culprit_rate = 0.005;  // The rate applies to each look of a retest.
constexpr double false_acquittals = 0.02;
constexpr std::size_t most_acquittals = 4;
constexpr std::size_t most_rewrites = 4;  // Each culprit has at most this many rewrites retested.
constexpr std::size_t most_steps = 8;

std::size_t most_probes(std::size_t candidates) {
  return static_cast<std::size_t>(12 * (1 + std::log2(candidates)));
}

bool undoes(const CommitChange& later, const CommitChange& earlier) {
  const double error = std::hypot(later.size.standard_error, earlier.size.standard_error);
  return std::abs(earlier.size.centre + later.size.centre) <
         std::clamp(2 * error, earlier.size.centre / 4, earlier.size.centre / 2);
}

}  // namespace

double noise_of_a_probe(const std::vector<double>& log_ratios) {
  constexpr double least = 0.02;  // A few launches can agree by chance.
  return std::max(least, trimmed_mean(log_ratios).standard_error * std::sqrt(log_ratios.size()));
}

Estimate size_of_the_whole(const std::vector<double>& log_ratios) {
  if (log_ratios.size() >= usual_pairs) return trimmed_mean(log_ratios);
  return moderated_mean({.log_ratios = log_ratios},
                        {.turn = 0, .launch = noise_of_a_probe(log_ratios)});
}

NoisyBisect::NoisyBisect(const Ancestry& ancestry, Oracle& oracle, double smallest, double noise)
    : ancestry_(ancestry),
      oracle_(oracle),
      smallest_(smallest),
      noise_(noise),
      broken_(ancestry.size()) {}

bool NoisyBisect::runs(Node commit) {
  if (!broken_[commit] && !oracle_.runs(commit)) broken_.set(commit);
  return !broken_[commit];
}

// Compares two commits, and subtracts the effect of the changes that are already known.
std::optional<double> NoisyBisect::unexplained(Node commit, Node reference) {
  auto log_ratio = oracle_.compare(commit, reference);
  if (!log_ratio) {
    if (runs(commit) && runs(reference)) broken_.set(commit);
    return std::nullopt;
  }
  for (const auto& step : changes_) {
    if (ancestry_.ancestors_of(commit)[step.commit]) *log_ratio -= step.size.centre;
    if (ancestry_.ancestors_of(reference)[step.commit]) *log_ratio += step.size.centre;
  }
  return direction_ * *log_ratio;
}

// Runs a sequential test, which adds pairs of launches until the slowdown is significant or is
// clearly below `expected`. An exact count has no noise, so one pair decides it.
std::optional<Estimate> NoisyBisect::retest(Node commit, Node reference, double expected) {
  std::vector<double> log_ratios;
  while (log_ratios.size() < most_pairs) {
    const auto log_ratio = unexplained(commit, reference);
    if (!log_ratio) break;
    log_ratios.push_back(*log_ratio);
    const auto size = trimmed_mean(log_ratios);
    if (noise_ == 0) return size.centre > smallest_ / 2 ? std::optional(size) : std::nullopt;
    const auto pairs = log_ratios.size();
    if (pairs >= usual_pairs &&
        size.centre > std::max(size.margin(false_culprit_rate), smallest_ / 2))
      return size;
    const bool too_small = size.centre + size.margin(false_acquittals) < expected;
    if (size.centre < expected / 2 && (too_small || pairs >= 2 * usual_pairs)) break;
  }
  return std::nullopt;
}

std::optional<Estimate> NoisyBisect::retest_ends(const Estimate& so_far) {
  const auto whole = so_far.centre > smallest_ ? retest(ancestry_.bad(), 0) : std::nullopt;
  return whole && whole->centre > smallest_ ? whole : std::nullopt;
}

CommitChange NoisyBisect::change_at(Node commit) {
  CommitChange step{.commit = commit, .parent = commit};
  do {
    const auto& parents = ancestry_.parents(step.parent);
    step.parent = parents.empty() ? 0 : parents.front();
  } while (step.parent != 0 && !runs(step.parent));
  auto between = (ancestry_.ancestors_of(commit) - ancestry_.ancestors_of(step.parent)) & broken_;
  for (const auto parent : ancestry_.parents(commit)) {
    if (runs(parent)) between -= ancestry_.ancestors_of(parent);
  }
  step.untested = members(between);
  return step;
}

// A merge is itself at fault only if it is slower than every branch that it joins.
bool NoisyBisect::confirm(CommitChange& step) {
  const auto size = retest(step.commit, step.parent);
  if (!size) return false;
  step.size = *size;
  const auto& parents = ancestry_.parents(step.commit);
  return std::ranges::all_of(parents, [&](Node parent) {
    return parent == step.parent || !runs(parent) || retest(step.commit, parent);
  });
}

Nodes NoisyBisect::candidates_in(Node from, Node to) const {
  auto candidates = ancestry_.ancestors_of(to) - ancestry_.ancestors_of(from);
  for (const auto& step : changes_) candidates.reset(step.commit);
  return candidates;
}

// Probes the commit that splits the posterior most evenly until one suspect stands out, and then
// retests that suspect. If the retest clears it, its prior is cut and the probing goes on.
std::optional<CommitChange> NoisyBisect::locate(const Segment& segment) {
  const auto candidates = candidates_in(segment.from, segment.to);
  Posterior posterior(ancestry_, candidates, {segment.slowdown, smallest_, noise_});
  auto probes_left = most_probes(candidates.count());
  for (std::size_t failed_retests = 0; failed_retests < most_acquittals;) {
    if (const auto probe = posterior.next_probe(broken_); probe && probes_left > 0) {
      if (!runs(*probe)) continue;
      // A branch that began earlier lacks whatever the good end has gained since.
      auto reference =
          ancestry_.ancestors_of(*probe)[segment.from] ? segment.from : ancestry_.base_of(*probe);
      if (!runs(reference)) reference = 0;
      if (const auto log_ratio = unexplained(*probe, reference))
        posterior.observe(*probe, *log_ratio);
      --probes_left;
      continue;
    }
    const auto suspect = posterior.likeliest(broken_);
    if (!candidates[suspect] || broken_[suspect]) break;
    if (!runs(suspect)) continue;
    auto step = change_at(suspect);
    if (probes_left > 0 && posterior.next_probe(broken_)) continue;
    if (confirm(step)) return step;
    if (broken_[suspect] || (step.parent != 0 && broken_[step.parent])) continue;
    Nodes cleared(ancestry_.size());
    for (const auto node : step.untested) cleared.set(node);
    posterior.downweight(cleared.set(suspect));
    ++failed_retests;
  }
  return std::nullopt;
}

// Returns the next segment between known changes that a retest shows to hide another change. The
// ends were chosen for looking far apart, so a remainder within their error counts as none.
std::optional<NoisyBisect::Segment> NoisyBisect::next_segment(const Estimate& whole) {
  if (changes_.empty()) {
    const bool first = searched_.emplace(0, ancestry_.bad(), 1).second;
    return first ? std::optional(Segment{0, ancestry_.bad(), whole.centre}) : std::nullopt;
  }
  double rest = whole.centre;
  double error = whole.standard_error;
  for (const auto& step : changes_) {
    rest -= step.size.centre;
    error = std::hypot(error, step.size.standard_error);
  }
  direction_ = rest > 0 ? 1 : -1;
  rest = std::abs(rest);
  // A speed-up matters only if it may have undone a culprit.
  const auto may_be_undone = [&](const CommitChange& step) {
    return step.size.centre > 0 && rest > step.size.centre / 3;
  };
  if (rest <= std::max(smallest_, 1.5 * error) ||
      (direction_ < 0 && std::ranges::none_of(changes_, may_be_undone)))
    return std::nullopt;
  for (std::size_t i = direction_ > 0 ? 0 : 1; i <= changes_.size(); ++i) {
    const Node from = i == 0 ? 0 : changes_[i - 1].commit;
    const Node to = i == changes_.size() ? ancestry_.bad() : changes_[i].parent;
    if (candidates_in(from, to).none() || !searched_.emplace(from, to, direction_).second) continue;
    const auto size = retest(to, from, rest);
    if (size && size->centre > smallest_) return Segment{from, to, size->centre};
  }
  return std::nullopt;
}

void NoisyBisect::look_for_its_undoing(const CommitChange& step) {
  if (const auto revert = ancestry_.reverted_by(step.commit)) {
    changes_.emplace_back(change_at(*revert)).size.centre = -step.size.centre;
    return;
  }
  const auto holds_it = [&](Node node) {
    return ancestry_.ancestors_of(node)[step.commit] && runs(node);
  };
  const auto rewrites = oracle_.rewrites_of(step.commit);
  direction_ = -1;
  for (const auto commit : rewrites | std::views::take(most_rewrites)) {
    if (!runs(commit) || std::ranges::count(changes_, commit, &CommitChange::commit) > 0) continue;
    auto undoing = change_at(commit);
    const auto parent = std::ranges::find_if(ancestry_.parents(commit), holds_it);
    const bool found = parent != ancestry_.parents(commit).end();
    const auto gain = retest(commit, found ? *parent : undoing.parent, step.size.centre);
    if (!gain) continue;
    undoing.size = *gain;
    undoing.size.centre *= -1;
    changes_.push_back(undoing);
    if (undoes(undoing, step)) break;
  }
  direction_ = 1;
}

void NoisyBisect::add_culprit(CommitChange step) {
  step.size.centre *= direction_;
  changes_.push_back(step);
  if (direction_ > 0) look_for_its_undoing(step);
  std::ranges::sort(changes_, {}, &CommitChange::commit);
}

std::vector<CommitChange> NoisyBisect::lasting_slowdowns() const {
  std::vector<CommitChange> lasting;
  for (const auto& step : changes_) {
    const auto is_undone = [&](const CommitChange& earlier) {
      return ancestry_.ancestors_of(step.commit)[earlier.commit] && undoes(step, earlier);
    };
    if (step.size.centre > 0) {
      lasting.push_back(step);
    } else if (const auto undone = std::ranges::find_if(lasting, is_undone);
               undone != lasting.end()) {
      lasting.erase(undone);
    }
  }
  return lasting;
}

std::vector<CommitChange> NoisyBisect::culprits(const Estimate& whole,
                                                const std::vector<Node>& suspects) {
  for (const auto suspect : suspects) {
    if (!runs(suspect)) continue;
    if (auto step = change_at(suspect); confirm(step)) add_culprit(std::move(step));
  }
  while (changes_.size() < most_steps) {
    const auto segment = next_segment(whole);
    if (!segment) break;
    if (auto step = locate(*segment)) add_culprit(std::move(*step));
  }
  return lasting_slowdowns();
}

}  // namespace trainbench::inline engine
