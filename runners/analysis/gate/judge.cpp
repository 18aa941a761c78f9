#include "runners/analysis/gate/judge.hpp"

#include <algorithm>
#include <cmath>

#include "runners/analysis/gate/comparison_input.hpp"
#include "runners/analysis/gate/same_training.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline analysis {
namespace {

using Verdicts = std::vector<Verdict>;

void append(Verdicts& all, Verdicts more) { std::ranges::move(more, std::back_inserter(all)); }

Verdicts judge_new(const CaseResult& head) {
  const auto gated = [](const Series& counter) { return counter.better != Better::neither; };
  if (head.status != Status::ok ||
      !(head.time_gated || std::ranges::any_of(head.series.counters(), gated))) {
    return {};
  }
  return {{.id = head.id, .metric = Metric::presence(), .decision = Decision::added}};
}

std::string failure_of(const Measurement& base) {
  return fmt::format("the old side failed ({})", base.status);
}

// The reference ran and the head did not.
Verdicts judge_head_failure(const ComparisonInput& input) {
  // Another machine's larger memory, or its GPU, promises nothing about this one.
  if (!input.same_machine() && input.head.status != Status::invalid) {
    if (input.reference.launches.empty()) return {};
    return {
        input.left_open(Metric::presence(), "it ran on machine " + input.base_environment.machine)};
  }
  if (input.head.status != Status::out_of_memory) {
    return {input.verdict(Metric::presence(), Decision::missing,
                          fmt::format("it ran in the baseline; now: {}", input.head.status))};
  }
  auto verdict = input.verdict(Metric::presence(), Decision::regressed,
                               "it ran in the baseline and now runs out of memory");
  verdict.evidence = Evidence::stored;
  return {verdict};
}

// The head ran and the reference did not. The fix for a broken main has to be able to pass.
Verdicts judge_recovery(const ComparisonInput& input) {
  Verdicts verdicts{
      has_failed(input.reference)
          ? input.left_open(Metric::presence(), failure_of(input.reference))
          : input.verdict(Metric::presence(), Decision::incomparable,
                          fmt::format("the old side was {}", input.reference.status))};
  if (auto slowdown = slowdown_before_failure(input)) verdicts.push_back(std::move(*slowdown));
  if (input.reference.status != Status::invalid)
    append(verdicts, judge_counts(input, verdicts.front()));
  return verdicts;
}

Verdicts judge_checks(const ComparisonInput& input) {
  Verdicts verdicts;
  if (omits(input.head, Omission::checks)) return verdicts;  // The outcome says so.
  for (const auto& check : input.reference.checks) {
    if (input.imported() ||
        std::ranges::count(input.head.checks, check.name, &CheckResult::name) > 0)
      continue;
    verdicts.push_back(
        input.left_open({MetricKind::check, check.name}, "this check no longer runs"));
  }
  return verdicts;
}

bool trained_in_this_run(const std::optional<Measurement>& base) {
  return base && base->status == Status::ok && base->training;
}

Verdict judge_training(const ComparisonInput& input) {
  const auto& before = trained_in_this_run(input.head.base) ? *input.head.base : input.reference;
  const auto [same, message, losses, rises] = compare_training(input.head, before);
  auto verdict = input.verdict({MetricKind::training, "training"}, !same   ? Decision::missing
                                                                   : *same ? Decision::unchanged
                                                                           : Decision::regressed);
  if (same)
    verdict.evidence =
        input.head.base && &before == &*input.head.base ? Evidence::paired : Evidence::stored;
  if (same != true) verdict.note = "--same-training is set, and " + message;
  return verdict;
}

std::string change_of_step(const Measurement& head, const Measurement& before) {
  if (head.step.empty() || before.step.empty() || head.step == before.step) return {};
  return fmt::format("its steps were marked by '{}' and now are by '{}'; give --step to choose one",
                     before.step, head.step);
}

Verdicts judge_unmuted(const ComparisonInput& input) {
  const bool ran = input.head.status == Status::ok;
  if (!ran && input.reference.status != Status::ok) return {};
  if (auto why = change_of_step(input.head, input.reference); !why.empty())
    return {input.verdict(Metric::presence(), Decision::missing, std::move(why))};
  if (const auto why = incomparability(input.head, input.reference); !why.empty()) {
    return {input.left_open(Metric::presence(), why)};
  }
  if (!ran) return judge_head_failure(input);
  if (input.reference.status != Status::ok) return judge_recovery(input);

  Verdicts verdicts;
  auto time = judge_time(input);
  if (time && input.head.base && input.head.base->status != Status::ok) {
    time->not_compared = true;
    time->note = failure_of(*input.head.base) + (time->note.empty() ? "" : "; " + time->note);
  }
  if (time) verdicts.push_back(*time);
  append(verdicts, judge_counts(input, time.value_or(Verdict{})));
  append(verdicts, judge_counters(input));
  append(verdicts, judge_checks(input));
  for (auto& verdict : judge_measured(input)) {
    if (!verdict.metric.spec().gated &&
        input.gate.policy.names_metric(input.head.id, verdict.metric.name))
      verdicts.push_back(std::move(verdict));
  }
  if (time && time->ratio) append(verdicts, judge_job(input));
  if (input.gate.same_training) verdicts.push_back(judge_training(input));
  return verdicts;
}

}  // namespace

Verdict judge_exact(Verdict verdict, double after, double before, double allowed, Better better) {
  verdict.before = before;
  verdict.after = after;
  if (before != 0 || after == 0) {
    verdict.ratio = verdict.low = verdict.high = before == 0 ? 1 : after / before;
  }
  verdict.decision = Decision::unchanged;
  if (std::abs(after - before) > allowed) {
    const bool worse = (after > before) == (better == Better::lower);
    verdict.decision = worse ? Decision::regressed : Decision::improved;
  }
  return verdict;
}

void adopt(Verdict& verdict, const TestResult& test_result, Better better) {
  verdict.decision = test_result.decision;
  verdict.resolution = test_result.resolution;
  const bool flipped = better == Better::higher;
  verdict.ratio = flipped ? 1 / test_result.ratio : test_result.ratio;
  verdict.low = test_result.low;
  verdict.high = test_result.high;
  if (flipped && test_result.high) {
    verdict.low = 1 / *test_result.high;
    verdict.high = 1 / *test_result.low;
  }
}

References references_in(const Record& record) {
  References references;
  for (const auto& result : record.cases) {
    references[result.id] = {.result = result, .origin = record.origins.at(result.origin)};
  }
  return references;
}

const Measurement& reference_measurement(const Reference& reference, const CaseResult& head) {
  if (reference.live && head.base) return *head.base;
  return reference.result;
}

LearntNoise Gate::learnt_of(const CaseResult& head, const Environment& environment) const {
  const auto found = learnt.find({environment.machine, head.id, head.conditions});
  return found == learnt.end() ? LearntNoise{} : found->second;
}

Rule Gate::time_rule(const CaseResult& head, const Environment& environment) const {
  const auto suite = suite_of(head.id);
  // A side with many more steps takes the last of them alone.
  const bool interleaved =
      head.base && head.base->status == Status::ok && !head.ran_sequentially &&
      std::abs(steps_covered(head) - steps_covered(*head.base)) <= steps_covered(head) / 5;
  auto noise = usual_noise(device_type(environment), interleaved);
  auto own = learnt_of(head, environment);
  if (!own.launch_deviation && launch_deviation.contains(suite))
    own.launch_deviation = launch_deviation.at(suite);
  if (interleaved && own.launch_deviation) noise = noise.calibrated(*own.launch_deviation);
  return {.threshold = policy.threshold(head.id, "time", threshold),
          .cases = std::max<std::size_t>(cases, 1),
          .drift = own.drift.value_or(drift.contains(suite) ? drift.at(suite) : 0),
          .noise = noise};
}

std::string incomparability(const Measurement& head, const Measurement& before) {
  if (auto why = change_of_step(head, before); !why.empty()) return why;
  // A record that holds only the contract's fields says nothing about its conditions.
  if (before.conditions.empty() || head.conditions.empty() ||
      before.conditions == head.conditions) {
    return {};
  }
  return fmt::format("the workload differs ({})",
                     fmt::join(differences(before.conditions, head.conditions), "; "));
}

std::vector<Verdict> judge(const CaseResult& head, const Environment& environment,
                           const Reference* reference, const Gate& gate) {
  const auto with_mutes = [&](Verdicts verdicts) {
    for (auto& verdict : verdicts) {
      // Muting time lets a case's time go unjudged. It never lets the case disappear.
      const bool stands_for_time =
          verdict.metric.is_primary() && verdict.decision == Decision::added;
      verdict.muted =
          gate.policy.muted(head.id, stands_for_time ? "time" : verdict.metric.name_in_policy());
      if (verdict.muted.empty() &&
          (verdict.metric == metrics::steps || verdict.metric == metrics::other ||
           verdict.metric == metrics::job))
        verdict.muted = gate.policy.muted(head.id, "time");
      apply(gate.acceptances, verdict);
    }
    return verdicts;
  };
  if (reference == nullptr) return with_mutes(judge_new(head));
  const ComparisonInput input{.head = head,
                              .reference = reference_measurement(*reference, head),
                              .environment = environment,
                              .base_environment = reference->origin.environment,
                              .gate = gate};
  auto verdicts = with_mutes(judge_unmuted(input));
  fold_into_findings(input, verdicts);
  return verdicts;
}

const Measurement& training_of(const Reference& reference, const CaseResult& head) {
  return trained_in_this_run(head.base) ? *head.base : reference_measurement(reference, head);
}

void add_remarks(CaseResult& head, const Environment& environment, const Reference* reference,
                 const Gate& gate) {
  head.training_verdict.reset();
  head.advisory_verdicts.clear();
  if (reference == nullptr || head.status != Status::ok || steps_covered(head) == 0) return;
  const auto& before = reference_measurement(*reference, head);
  if (before.status != Status::ok || !incomparability(head, before).empty()) return;
  if (head.base &&
      launches_disagree(pairs_of(head, *head.base), gate.time_rule(head, environment).noise)) {
    head.warnings.emplace_back(
        "some launches are slower throughout than others, which delays the verdict. `bench "
        "calibrate` measures by how much, and later runs then allow for it");
  }
  if (head.training || before.training)
    head.training_verdict = compare_training(head, training_of(*reference, head));
  const ComparisonInput input{head, before, environment, reference->origin.environment, gate};
  head.advisory_verdicts = judge_measured(input);
  std::erase_if(head.advisory_verdicts, [](const Verdict& remark) { return !remark.ratio; });
  // No verdict is on the sum of the steps, so the record would lack it for a stored reference.
  if (!input.paired() && input.same_machine() && !before.job.segments.empty()) {
    auto& steps =
        head.advisory_verdicts.emplace_back(input.verdict(metrics::steps, Decision::incomparable));
    steps.before = value_of(before, metrics::steps);
    steps.after = value_of(head, metrics::steps);
  }
}

Verdict judge_missing_case(const std::string& id, std::string why, const Gate& gate) {
  const auto metric = Metric::presence();
  Verdict verdict{.id = id,
                  .metric = metric,
                  .decision = Decision::missing,
                  .muted = gate.policy.muted(id, metric.name_in_policy()),
                  .note = std::move(why)};
  apply(gate.acceptances, verdict);
  return verdict;
}

}  // namespace trainbench::inline analysis
