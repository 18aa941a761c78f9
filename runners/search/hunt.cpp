#include "runners/search/hunt.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runners/gate/rule.hpp"

namespace trainbench {
namespace {

constexpr double false_convictions = 0.005;  // at each look of a hearing
constexpr double false_acquittals = 0.02;
constexpr std::size_t most_acquittals = 4;
constexpr std::size_t most_rewrites = 4;  // of one culprit, that get a hearing
constexpr std::size_t most_steps = 8;

std::size_t most_probes(std::size_t candidates) {
  return static_cast<std::size_t>(12 * (1 + std::log2(candidates)));
}

bool undoes(const Step& later, const Step& earlier) {
  const double error = std::hypot(later.size.standard_error, earlier.size.standard_error);
  return std::abs(earlier.size.centre + later.size.centre) <
         std::clamp(2 * error, earlier.size.centre / 4, earlier.size.centre / 2);
}

}  // namespace

double noise_of_a_probe(const std::vector<double>& log_ratios) {
  constexpr double least = 0.02;  // a few launches can agree by chance
  return std::max(least, trimmed_mean(log_ratios).standard_error * std::sqrt(log_ratios.size()));
}

Estimate size_of_the_whole(const std::vector<double>& log_ratios) {
  if (log_ratios.size() >= usual_pairs) return trimmed_mean(log_ratios);
  return moderated_mean({.log_ratios = log_ratios},
                        {.turn = 0, .launch = noise_of_a_probe(log_ratios)});
}

Hunt::Hunt(const Ancestry& ancestry, Witness& witness, double smallest, double noise)
    : ancestry_(ancestry),
      witness_(witness),
      smallest_(smallest),
      noise_(noise),
      broken_(ancestry.size()) {}

bool Hunt::runs(Node commit) {
  if (!broken_[commit] && !witness_.runs(commit)) broken_.set(commit);
  return !broken_[commit];
}

// A comparison, less what the known culprits add to it.
std::optional<double> Hunt::unexplained(Node commit, Node reference) {
  auto log_ratio = witness_.compare(commit, reference);
  if (!log_ratio) {
    if (runs(commit) && runs(reference)) broken_.set(commit);
    return std::nullopt;
  }
  for (const auto& step : steps_) {
    if (ancestry_.held_by(commit)[step.commit]) *log_ratio -= step.size.centre;
    if (ancestry_.held_by(reference)[step.commit]) *log_ratio += step.size.centre;
  }
  return direction_ * *log_ratio;
}

std::optional<Estimate> Hunt::hear(Node commit, Node reference, double expected) {
  std::vector<double> log_ratios;
  while (log_ratios.size() < most_pairs) {
    const auto log_ratio = unexplained(commit, reference);
    if (!log_ratio) break;
    log_ratios.push_back(*log_ratio);
    const auto size = trimmed_mean(log_ratios);
    if (noise_ == 0) return size.centre > smallest_ / 2 ? std::optional(size) : std::nullopt;
    const auto pairs = log_ratios.size();
    if (pairs >= usual_pairs &&
        size.centre > std::max(size.margin(false_convictions), smallest_ / 2))
      return size;
    const bool too_small = size.centre + size.margin(false_acquittals) < expected;
    if (size.centre < expected / 2 && (too_small || pairs >= 2 * usual_pairs)) break;
  }
  return std::nullopt;
}

std::optional<Estimate> Hunt::hear_ends_again(const Estimate& so_far) {
  const auto whole = so_far.centre > smallest_ ? hear(ancestry_.bad(), 0) : std::nullopt;
  return whole && whole->centre > smallest_ ? whole : std::nullopt;
}

Step Hunt::step_at(Node commit) {
  Step step{.commit = commit, .parent = commit};
  do {
    const auto& parents = ancestry_.parents(step.parent);
    step.parent = parents.empty() ? 0 : parents.front();
  } while (step.parent != 0 && !runs(step.parent));
  auto between = (ancestry_.held_by(commit) - ancestry_.held_by(step.parent)) & broken_;
  for (const auto parent : ancestry_.parents(commit)) {
    if (runs(parent)) between -= ancestry_.held_by(parent);
  }
  step.untested = members(between);
  return step;
}

// A merge is itself at fault only if it is slower than every branch that it joins.
bool Hunt::confirm(Step& step) {
  const auto size = hear(step.commit, step.parent);
  if (!size) return false;
  step.size = *size;
  const auto& parents = ancestry_.parents(step.commit);
  return std::ranges::all_of(parents, [&](Node parent) {
    return parent == step.parent || !runs(parent) || hear(step.commit, parent);
  });
}

Nodes Hunt::candidates_in(Node from, Node to) const {
  auto candidates = ancestry_.held_by(to) - ancestry_.held_by(from);
  for (const auto& step : steps_) candidates.reset(step.commit);
  return candidates;
}

std::optional<Step> Hunt::locate(const Stretch& stretch) {
  const auto candidates = candidates_in(stretch.from, stretch.to);
  Belief belief(ancestry_, candidates, {stretch.slowdown, smallest_, noise_});
  auto probes_left = most_probes(candidates.count());
  for (std::size_t acquittals = 0; acquittals < most_acquittals;) {
    if (const auto probe = belief.next_probe(broken_); probe && probes_left > 0) {
      if (!runs(*probe)) continue;
      // A branch that began earlier lacks whatever the good end has gained since.
      auto reference =
          ancestry_.held_by(*probe)[stretch.from] ? stretch.from : ancestry_.base_of(*probe);
      if (!runs(reference)) reference = 0;
      if (const auto log_ratio = unexplained(*probe, reference)) belief.observe(*probe, *log_ratio);
      --probes_left;
      continue;
    }
    const auto suspect = belief.likeliest(broken_);
    if (!candidates[suspect] || broken_[suspect]) break;
    if (!runs(suspect)) continue;
    auto step = step_at(suspect);
    if (probes_left > 0 && belief.next_probe(broken_)) continue;
    if (confirm(step)) return step;
    if (broken_[suspect] || (step.parent != 0 && broken_[step.parent])) continue;
    Nodes cleared(ancestry_.size());
    for (const auto node : step.untested) cleared.set(node);
    belief.doubt(cleared.set(suspect));
    ++acquittals;
  }
  return std::nullopt;
}

// The ends were chosen for looking far apart, so a remainder within their error is none.
std::optional<Hunt::Stretch> Hunt::next_stretch(const Estimate& whole) {
  if (steps_.empty()) {
    const bool first = searched_.emplace(0, ancestry_.bad(), 1).second;
    return first ? std::optional(Stretch{0, ancestry_.bad(), whole.centre}) : std::nullopt;
  }
  double rest = whole.centre;
  double error = whole.standard_error;
  for (const auto& step : steps_) {
    rest -= step.size.centre;
    error = std::hypot(error, step.size.standard_error);
  }
  direction_ = rest > 0 ? 1 : -1;
  rest = std::abs(rest);
  // A speed-up matters only if it may have undone a culprit.
  const auto may_be_undone = [&](const Step& step) {
    return step.size.centre > 0 && rest > step.size.centre / 3;
  };
  if (rest <= std::max(smallest_, 1.5 * error) ||
      (direction_ < 0 && std::ranges::none_of(steps_, may_be_undone)))
    return std::nullopt;
  for (std::size_t i = direction_ > 0 ? 0 : 1; i <= steps_.size(); ++i) {
    const Node from = i == 0 ? 0 : steps_[i - 1].commit;
    const Node to = i == steps_.size() ? ancestry_.bad() : steps_[i].parent;
    if (candidates_in(from, to).none() || !searched_.emplace(from, to, direction_).second) continue;
    const auto size = hear(to, from, rest);
    if (size && size->centre > smallest_) return Stretch{from, to, size->centre};
  }
  return std::nullopt;
}

void Hunt::look_for_its_undoing(const Step& step) {
  if (const auto revert = ancestry_.reverted_by(step.commit)) {
    steps_.emplace_back(step_at(*revert)).size.centre = -step.size.centre;
    return;
  }
  const auto holds_it = [&](Node node) {
    return ancestry_.held_by(node)[step.commit] && runs(node);
  };
  const auto rewrites = witness_.rewrites_of(step.commit);
  direction_ = -1;
  for (const auto commit : rewrites | std::views::take(most_rewrites)) {
    if (!runs(commit) || std::ranges::count(steps_, commit, &Step::commit) > 0) continue;
    auto undoing = step_at(commit);
    const auto parent = std::ranges::find_if(ancestry_.parents(commit), holds_it);
    const bool found = parent != ancestry_.parents(commit).end();
    const auto gain = hear(commit, found ? *parent : undoing.parent, step.size.centre);
    if (!gain) continue;
    undoing.size = *gain;
    undoing.size.centre *= -1;
    steps_.push_back(undoing);
    if (undoes(undoing, step)) break;
  }
  direction_ = 1;
}

void Hunt::convict(Step step) {
  step.size.centre *= direction_;
  steps_.push_back(step);
  if (direction_ > 0) look_for_its_undoing(step);
  std::ranges::sort(steps_, {}, &Step::commit);
}

std::vector<Step> Hunt::lasting_slowdowns() const {
  std::vector<Step> lasting;
  for (const auto& step : steps_) {
    const auto is_undone = [&](const Step& earlier) {
      return ancestry_.held_by(step.commit)[earlier.commit] && undoes(step, earlier);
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

std::vector<Step> Hunt::culprits(const Estimate& whole, const std::vector<Node>& suspects) {
  for (const auto suspect : suspects) {
    if (!runs(suspect)) continue;
    if (auto step = step_at(suspect); confirm(step)) convict(std::move(step));
  }
  while (steps_.size() < most_steps) {
    const auto stretch = next_stretch(whole);
    if (!stretch) break;
    if (auto step = locate(*stretch)) convict(std::move(*step));
  }
  return lasting_slowdowns();
}

}  // namespace trainbench
