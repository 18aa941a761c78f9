// Judges a script's segments, its total time and its peak memory.
//
// Each has one value a launch, and no turns to average over. So the test is on the growth itself,
// in seconds or bytes, against a limit that is wide enough to matter. A case whose growth is within
// the limit passes on one pair. A failure takes at least two, most of which must show it, and a
// moderated t test (analysis/stats/launches.hpp) that starts from each metric's usual deviation.
#include <algorithm>
#include <cmath>

#include "runners/analysis/gate/comparison_input.hpp"
#include "runners/analysis/gate/equal_data.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double false_alarms_a_metric = 0.001;  // A case has ten such metrics.
constexpr double share_of_a_segment = 0.25;
constexpr double share_of_memory = 0.1;
constexpr double seconds_that_matter = 1;
constexpr double fewest_seconds = 0.25;  // A busy machine can lose this much in any launch.
constexpr double fewest_seconds_by_rule = 0.02;
constexpr double bytes_that_matter = 64 << 20;

bool is_in_the_loop(SegmentKind kind) {
  return kind != SegmentKind::setup && kind != SegmentKind::compile &&
         kind != SegmentKind::shutdown;
}

class JobJudge {
 public:
  explicit JobJudge(const ComparisonInput& input)
      : input_(input),
        base_(input.paired() ? *input.head.base : input.reference),
        data_(data_ratio(input.head, base_)),
        equalising_(data_ == 1 && has_ended(base_) ? 1
                                                   : 1 / covered_data_ratio(input.head, base_)) {}

  [[nodiscard]] std::vector<Verdict> verdicts() const {
    std::vector<Verdict> all;
    for (const auto& spec : metrics::measured) {
      if (!spec.gated || !is_comparable(spec)) continue;
      const auto head = head_values(spec);
      const auto base = values_of(base_, spec);
      if (!head.empty() && !base.empty() && median(head) + median(base) > 0)
        all.push_back(verdict(spec, head, base));
    }
    return all;
  }

 private:
  // A head that has not ended is held to the base's total too, since it may have passed that
  // already.
  [[nodiscard]] bool is_comparable(const MetricSpec& spec) const {
    if (input_.head.series.find({MetricKind::counter, spec.name}) != nullptr) return false;
    if (!spec.drifts) return true;
    if (base_.job.segments.empty()) return false;
    if (spec.segment == SegmentKind::shutdown) return has_ended(base_) && has_ended(input_.head);
    return spec.segment || has_ended(base_);
  }

  [[nodiscard]] std::vector<double> head_values(const MetricSpec& spec) const {
    if (!spec.drifts) return values_of(input_.head, spec);
    std::vector<double> sums(input_.head.job.segment(SegmentKind::setup).launches.size());
    for (const auto& segment : input_.head.job.segments) {
      if (spec.segment && spec.segment != segment.kind) continue;
      for (std::size_t i = 0; i < std::min(sums.size(), segment.launches.size()); ++i)
        sums[i] += segment.launches[i] * (is_in_the_loop(segment.kind) ? equalising_ : 1);
    }
    return sums;
  }

  // An edit can change only what work is called, as when an evaluation gains its no_grad block.
  // Returns the seconds that may have come to this segment from others in that way.
  [[nodiscard]] double relabelled(std::optional<SegmentKind> kind) const {
    using enum SegmentKind;
    const auto fall = [&](SegmentKind one) {
      const double scale = is_in_the_loop(one) ? equalising_ : 1;
      return std::max(
          0.0, base_.job.segment(one).seconds - scale * input_.head.job.segment(one).seconds);
    };
    if (!kind || kind == compile) return 0;
    if (kind == evaluation || kind == checkpoint) {
      const bool is_new = base_.job.segment(*kind).count == 0;
      return is_new ? fall(other) + fall(steps) + fall(shutdown) : 0;
    }
    double seconds = kind == other ? fall(steps) : kind == steps ? fall(other) : 0;
    for (const auto marked : {evaluation, checkpoint})
      seconds += kind != setup && input_.head.job.segment(marked).count == 0 ? fall(marked) : 0;
    return seconds;
  }

  // Returns the standard deviation that the growth is assumed to have, as a share of the value.
  [[nodiscard]] double deviation_of(const MetricSpec& spec) const {
    if (spec.segment || !spec.drifts) return spec.deviation;
    double outside = 0;
    for (const auto& segment : base_.job.segments)
      outside += is_in_the_loop(segment.kind) ? 0 : segment.seconds / base_.job.seconds();
    return std::hypot(outside * metrics::startup.deviation,
                      (1 - outside) * input_.time_rule().noise.launch);
  }

  [[nodiscard]] double limit_under(const Policy& policy, const MetricSpec& spec,
                                   double base) const {
    const double threshold = input_.time_rule().threshold;
    const double drift = input_.paired() || !spec.drifts ? 0 : input_.time_rule().drift;
    const double usual = std::max(threshold, !spec.drifts   ? share_of_memory
                                             : spec.segment ? share_of_a_segment
                                                            : 1.5 * deviation_of(spec));
    const double share = policy.threshold(input_.head.id, spec.name, usual);
    // A larger batch may take memory in proportion.
    const double allowance = spec.drifts ? drift : std::max(data_, 1.0) - 1;
    if (policy.names_metric(input_.head.id, spec.name))
      return std::max(base * (share + drift), spec.drifts ? fewest_seconds_by_rule : 0);
    const double of_the_job =
        has_ended(base_) ? threshold * base_.job.seconds() : seconds_that_matter;
    return std::max(base * (std::max(share, usual) + allowance),
                    spec.drifts ? std::clamp(of_the_job, fewest_seconds, seconds_that_matter)
                                : bytes_that_matter);
  }

  [[nodiscard]] Verdict verdict(const MetricSpec& spec, const std::vector<double>& head,
                                const std::vector<double>& base) const {
    if (!input_.paired() && !input_.same_machine())
      return input_.verdict(spec, Decision::incomparable);
    auto verdict = input_.verdict(spec, Decision::unchanged);
    const double before = median(base);
    const double after = median(head);
    verdict.evidence = input_.paired() ? Evidence::paired : Evidence::stored;
    verdict.before = before;
    verdict.after = after;
    if (before > 0) verdict.ratio = after / before;

    auto growths = head;
    const bool in_pairs = input_.paired() && head.size() == base.size();
    for (std::size_t i = 0; i < head.size(); ++i) growths[i] -= in_pairs ? base[i] : before;
    const double assumed = deviation_of(spec) * (before + after) / 2;
    auto growth = moderated_mean({.log_ratios = growths}, {.turn = 0, .launch = assumed});
    // More launches of the head do not average out the noise in a stored value.
    if (!in_pairs)
      growth.standard_error =
          std::hypot(growth.standard_error, assumed / std::sqrt(2 * base.size()));
    // A change cannot loosen its own gate.
    const auto& policy = input_.gate.policy;
    const double limit = std::min(limit_under({.rules = policy.rules}, spec, before),
                                  limit_under(policy.at_base(), spec, before)) +
                         relabelled(spec.segment);
    const auto showing =
        std::ranges::count_if(growths, [&](double one) { return one > limit / 2; });
    if (growth.centre <= limit || 2 * showing <= std::ssize(growths)) {
      const bool whole = spec.segment || !spec.drifts || has_ended(input_.head);
      if (whole && -growth.centre > std::max(2 * limit, growth.margin(0.025)))
        verdict.decision = Decision::improved;
      return verdict;
    }
    const double chance = false_alarms_a_metric / static_cast<double>(input_.time_rule().cases);
    if (growths.size() >= fewest_pairs && growth.centre > growth.margin(chance)) {
      verdict.decision = Decision::regressed;
      if (before > 0) verdict.high = (after + growth.margin(0.025)) / before;
      if (before > 0) verdict.low = std::max(0.0, after - growth.margin(0.025)) / before;
      return verdict;
    }
    verdict.decision = Decision::inconclusive;
    verdict.alarming = growth.centre > growth.margin(0.025) &&
                       (growths.size() < usual_pairs || growth.centre > 2 * limit);
    verdict.note = "it looks worse, and more launches would settle it: raise --budget";
    return verdict;
  }

  const ComparisonInput& input_;
  const Measurement& base_;
  double data_;
  double equalising_;  // This scales the head's loop to the data that the base's covered.
};

}  // namespace

std::vector<Verdict> judge_job(const ComparisonInput& input) {
  return input.imported() || input.head.job.segments.empty() ? std::vector<Verdict>{}
                                                             : JobJudge(input).verdicts();
}

}  // namespace trainbench::inline analysis
