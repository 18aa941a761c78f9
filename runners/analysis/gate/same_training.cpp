#include "runners/analysis/gate/same_training.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "runners/analysis/stats/estimate.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

using Gaps = std::vector<double>;  // Each is a relative difference, by step or by weighing.
using Names = std::set<std::string>;

constexpr double gap_factor = 10;     // The sides must be this many times further apart.
constexpr double masking_gap = 0.02;  // Straying this far can hide a small real change.
constexpr std::size_t perturbed_runs_needed = 2;

Gaps loss_gaps(const TrainingTrace& a, const TrainingTrace& b) {
  Gaps gaps;
  double largest = 0;  // A loss near zero keeps the rounding errors of its larger terms.
  for (std::size_t i = 0; i < std::min(a.losses.size(), b.losses.size()); ++i) {
    const double x = a.losses[i].value_or(0);
    const double y = b.losses[i].value_or(0);
    largest = std::max({largest, std::abs(x), std::abs(y)});
    gaps.push_back(x == y ? 0
                          : std::abs(x - y) / std::max({std::abs(x), std::abs(y), largest / 10}));
  }
  return gaps;
}

// Sorts the trained weights by size and norm, so that renaming or regrouping them changes nothing.
std::vector<const Weight*> learners(const TrainingTrace& training, std::size_t weighing) {
  std::vector<const Weight*> weights;
  for (const auto& weight : training.weights) {
    if (weight.learns && weighing < weight.norms.size()) weights.push_back(&weight);
  }
  std::ranges::sort(weights, {},
                    [&](const Weight* w) { return std::pair(w->size, w->norms[weighing]); });
  return weights;
}

// Returns each weight's part in the distance between the sides, or nothing if their sizes differ.
std::map<std::string, double> norm_gaps(const TrainingTrace& a, const TrainingTrace& b,
                                        std::size_t weighing) {
  const auto ours = learners(a, weighing);
  const auto theirs = learners(b, weighing);
  if (!std::ranges::equal(ours, theirs, {}, &Weight::size, &Weight::size)) return {};
  double whole = std::numeric_limits<double>::min();
  for (const auto* weight : ours) whole = std::hypot(whole, weight->norms[weighing]);
  std::map<std::string, double> gaps;
  for (std::size_t i = 0; i < ours.size(); ++i)
    gaps[ours[i]->name] = std::abs(ours[i]->norms[weighing] - theirs[i]->norms[weighing]) / whole;
  return gaps;
}

Gaps weight_gaps(const TrainingTrace& a, const TrainingTrace& b) {
  Gaps gaps(std::ranges::mismatch(a.weighed_after, b.weighed_after).in1 - a.weighed_after.begin());
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    for (const auto& [name, gap] : norm_gaps(a, b, i)) gaps[i] = std::hypot(gaps[i], gap);
  }
  return gaps;
}

// Names the outermost modules that hold these weights and no others.
std::string modules_of(const Names& chosen, const TrainingTrace& training) {
  constexpr std::size_t shown = 5;
  Names mixed;
  for (const auto& weight : training.weights) {
    if (chosen.contains(weight.name)) continue;
    for (auto dot = weight.name.find('.'); dot != std::string::npos;
         dot = weight.name.find('.', dot + 1))
      mixed.insert(weight.name.substr(0, dot));
  }
  Names modules;
  for (const auto& name : chosen) {
    auto dot = name.find('.');
    while (dot != std::string::npos && mixed.contains(name.substr(0, dot)))
      dot = name.find('.', dot + 1);
    modules.insert(name.substr(0, dot));
  }
  const auto first = fmt::format("{}", fmt::join(modules | std::views::take(shown), ", "));
  return modules.size() <= shown ? first
                                 : fmt::format("{} and {} more", first, modules.size() - shown);
}

double values_learnt(const TrainingTrace& training) {
  double values = 0;
  for (const auto& weight : training.weights)
    values += weight.learns ? static_cast<double>(weight.size) : 0;
  return values;
}

Names learning_only_in(const TrainingTrace& one, const TrainingTrace& other) {
  Names names;
  for (const auto& weight : one.weights) {
    if (weight.learns) names.insert(weight.name);
  }
  for (const auto& weight : other.weights) {
    if (weight.learns) names.erase(weight.name);
  }
  return names;
}

// Compares two series of relative gaps between the sides: the loss at each step, and the weights'
// norms at each weighing. The sides part at the first gap that exceeds a floor for rounding plus
// `gap_factor` times the furthest that a perturbed run had strayed from its own side by then.
// The verdict stays open if a side does not repeat itself, or if a late parting has no perturbed
// run to be measured against.
class NumericsComparison {
 public:
  NumericsComparison(const Measurement& head, const Measurement& before)
      : head_(head.training.value()),
        before_(before.training.value()),
        losses_(loss_gaps(head_, before_)),
        weights_(weight_gaps(head_, before_)),
        lacks_perturbed_runs_(omits(head, Omission::perturbed_runs)) {
    for (const auto* side : {&head, &before}) {
      for (const auto& perturbed : side->perturbed_runs) {
        perturbed_losses_.push_back(loss_gaps(side->training.value(), perturbed));
        perturbed_weights_.push_back(weight_gaps(side->training.value(), perturbed));
      }
    }
  }

  [[nodiscard]] double rounding() const { return std::max(head_.rounding, before_.rounding); }
  [[nodiscard]] std::size_t perturbed_runs() const { return perturbed_losses_.size(); }
  [[nodiscard]] bool learn_in_other_places() const {
    return values_learnt(head_) != values_learnt(before_);
  }
  [[nodiscard]] bool are_apart() const { return first_loss_gap() || first_weight_gap(); }

  [[nodiscard]] bool only_weights_drift() const { return !first_loss_gap() && first_step() > 2; }

  [[nodiscard]] TrainingVerdict verdict() const {
    if (learn_in_other_places()) return {.same = false, .message = gradient_text()};
    if (const auto step = unrepeatable_from()) {
      if (!are_apart() || first_step() + 2 >= *step) {
        return {.message = fmt::format("from step {} the script does not repeat its own results; "
                                       "give every source of chance a seed",
                                       *step)};
      }
    }
    if (are_apart() && perturbed_runs() == 0 && first_step() > 2) {
      return {.message = fmt::format(
                  "they drift apart from step {}, which rounding alone may explain", first_step())};
    }
    if (are_apart() && perturbed_runs() == 0 && lacks_perturbed_runs_)
      return {.message = "they differ, and the budget ended before chance was ruled out"};
    if (are_apart()) return {.same = false, .message = difference_text()};
    if (losses_.empty() && weights_.empty())
      return {.message = "it shows neither a loss nor its weights"};
    return {.same = true, .message = agreement_text()};
  }

 private:
  // Returns the furthest that any perturbed run had strayed by `index`.
  static double strayed(const std::vector<Gaps>& perturbed_runs, std::size_t index) {
    double furthest = 0;
    for (const auto& gaps : perturbed_runs) {
      for (const double gap : gaps | std::views::take(index + 1))
        furthest = std::max(furthest, gap);
    }
    return furthest;
  }

  [[nodiscard]] double loss_floor() const { return std::max(1e-5, 2 * rounding()); }

  // A factor such as weight decay is rounded the same way in every step, so that error adds up.
  [[nodiscard]] double weight_floor(std::size_t weighing) const {
    const double each_step = 2 * std::max(head_.weight_rounding, before_.weight_rounding);
    return 1e-6 + each_step * static_cast<double>(head_.weighed_after[weighing]);
  }

  // Finds where the losses part. A perturbation only begins after step 1, so it gets a head start.
  [[nodiscard]] std::optional<std::size_t> first_loss_gap() const {
    for (std::size_t i = 0; i < losses_.size(); ++i) {
      if (losses_[i] > loss_floor() + gap_factor * strayed(perturbed_losses_, i + 2)) return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::size_t> first_weight_gap() const {
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      if (weights_[i] >
          weight_floor(i) + gap_factor * strayed(perturbed_weights_, std::max<std::size_t>(i, 1)))
        return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t first_step() const {
    const auto weighing = first_weight_gap();
    return std::min<std::size_t>(first_loss_gap().value_or(SIZE_MAX - 1) + 1,
                                 weighing ? head_.weighed_after[*weighing] : SIZE_MAX);
  }

  // Finds the step at which a side fails to repeat itself. Its perturbed run then differs before
  // any perturbation, or all at once, and rounding errors do neither.
  [[nodiscard]] std::optional<std::size_t> unrepeatable_from() const {
    if (strayed(perturbed_losses_, 0) > loss_floor() ||
        (!weights_.empty() && strayed(perturbed_weights_, 0) > 10 * weight_floor(0) + rounding()))
      return 1;
    for (std::size_t i = 1; i < losses_.size(); ++i) {
      if (strayed(perturbed_losses_, i - 1) > loss_floor()) break;
      if (strayed(perturbed_losses_, i) > std::min(100 * loss_floor(), 10 * masking_gap))
        return i + 1;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string loss_text(std::size_t index) const {
    const auto shown = [&](const TrainingTrace& side) {
      return side.losses[index] ? fmt::format("{:.6g}", *side.losses[index]) : "not finite";
    };
    return fmt::format("the loss at step {} is {}, and was {}", index + 1, shown(head_),
                       shown(before_));
  }

  [[nodiscard]] std::string gradient_text() const {
    std::vector<std::string> parts;
    const auto lost = learning_only_in(before_, head_);
    const auto gained = learning_only_in(head_, before_);
    if (!lost.empty()) parts.push_back("no gradient reaches " + modules_of(lost, before_));
    if (!gained.empty()) parts.push_back("gradients now reach " + modules_of(gained, head_));
    parts.push_back(fmt::format("{} values are trained, and {} were",
                                format_count(values_learnt(head_)),
                                format_count(values_learnt(before_))));
    if (const auto index = first_loss_gap()) parts.push_back(loss_text(*index));
    return fmt::format("from step 1, {}", fmt::join(parts, "; "));
  }

  [[nodiscard]] std::string difference_text() const {
    std::vector<std::string> parts;
    if (const auto index = first_loss_gap()) parts.push_back(loss_text(*index));
    if (const auto weighing = first_weight_gap()) {
      Names moved;
      for (const auto& [name, gap] : norm_gaps(head_, before_, *weighing)) {
        if (gap > weights_[*weighing] / 1000) moved.insert(name);
      }
      parts.push_back(fmt::format("after step {} the weights differ in {}",
                                  head_.weighed_after[*weighing], modules_of(moved, head_)));
    }
    if (head_.rng_digest != before_.rng_digest)
      parts.emplace_back("the two draw other random numbers, which may be the only cause");
    return fmt::format("from step {}, {}", first_step(), fmt::join(parts, "; "));
  }

  [[nodiscard]] std::string agreement_text() const {
    if (losses_.empty()) return "it shows no loss, and the weights agree";
    auto text = fmt::format("the losses of {} agree{}", counted(losses_.size(), "step"),
                            std::ranges::max(losses_) == 0 ? " exactly" : " to within rounding");
    for (std::size_t i = 0; i < losses_.size(); ++i) {
      if (strayed(perturbed_losses_, i) > masking_gap)
        return text + fmt::format(", which by step {} is enough to hide a small change", i + 1);
    }
    return text;
  }

  const TrainingTrace& head_;
  const TrainingTrace& before_;
  Gaps losses_;
  Gaps weights_;
  bool lacks_perturbed_runs_;
  std::vector<Gaps> perturbed_losses_;
  std::vector<Gaps> perturbed_weights_;
};

}  // namespace

namespace {

// Returns how far the loss moves from the first quarter of the steps to the last, as a multiple of
// its scatter from step to step.
double loss_trend(const TrainingTrace& training) {
  std::vector<double> losses;
  losses.reserve(training.losses.size());
  for (const auto& loss : training.losses) losses.push_back(loss.value_or(0));
  const auto quarter = std::ssize(losses) / 4;
  if (quarter < 2) return 0;
  std::vector<double> moves;
  for (std::size_t i = 1; i < losses.size(); ++i)
    moves.push_back(std::abs(losses[i] - losses[i - 1]));
  return (median({losses.end() - quarter, losses.end()}) -
          median({losses.begin(), losses.begin() + quarter})) /
         std::max(median(moves), std::numeric_limits<double>::min());
}

// A loss that has been given the wrong sign falls, while the real one rises.
bool loss_rises(const TrainingTrace& head, const TrainingTrace& base) {
  if (head.losses.empty() || base.losses.empty()) return false;
  const double ours = head.losses.front().value_or(0);
  const double theirs = base.losses.front().value_or(0);
  const bool negated = std::abs(ours + theirs) < 0.1 * std::abs(theirs);
  return loss_trend(base) < -1 && (negated ? -1 : 1) * loss_trend(head) > 2;
}

}  // namespace

TrainingVerdict compare_training(const Measurement& head, const Measurement& before) {
  if (!head.training || !before.training) {
    return {.message = head.training ? "the reference holds no losses; save a new baseline"
                                     : "this run shows no losses"};
  }
  auto verdict = NumericsComparison(head, before).verdict();
  verdict.reference_losses = before.training->losses;
  verdict.loss_rises = verdict.same != true && loss_rises(*head.training, *before.training);
  return verdict;
}

std::optional<double> perturbation_needed(const Measurement& head, const Measurement& before) {
  if (!head.training || !before.training) return std::nullopt;
  const NumericsComparison comparison(head, before);
  if (comparison.learn_in_other_places() || !comparison.are_apart() ||
      comparison.perturbed_runs() >= perturbed_runs_needed)
    return std::nullopt;
  return comparison.rounding();
}

bool only_weights_drift(const Measurement& head, const Measurement& before) {
  return head.training && before.training && NumericsComparison(head, before).only_weights_drift();
}

}  // namespace trainbench::inline analysis
