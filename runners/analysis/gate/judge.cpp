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
Verdicts judge_loss(const ComparisonInput& m) {
  // Another machine's larger memory, or its GPU, promises nothing about this one.
  if (!m.same_machine() && m.head.status != Status::invalid) {
    if (m.reference.launches.empty()) return {};
    return {m.left_open(Metric::presence(), "it ran on machine " + m.base_environment.machine)};
  }
  if (m.head.status != Status::out_of_memory) {
    return {m.verdict(Metric::presence(), Decision::missing,
                      fmt::format("it ran in the baseline; now: {}", m.head.status))};
  }
  auto verdict = m.verdict(Metric::presence(), Decision::regressed,
                           "it ran in the baseline and now runs out of memory");
  verdict.evidence = Evidence::stored;
  return {verdict};
}

// The head ran and the reference did not. The fix for a broken main has to be able to pass.
Verdicts judge_recovery(const ComparisonInput& m) {
  Verdicts verdicts{has_failed(m.reference)
                        ? m.left_open(Metric::presence(), failure_of(m.reference))
                        : m.verdict(Metric::presence(), Decision::incomparable,
                                    fmt::format("the old side was {}", m.reference.status))};
  if (auto slowdown = slowdown_before_failure(m)) verdicts.push_back(std::move(*slowdown));
  if (m.reference.status != Status::invalid) append(verdicts, judge_counts(m, verdicts.front()));
  return verdicts;
}

Verdicts judge_checks(const ComparisonInput& m) {
  Verdicts verdicts;
  if (omits(m.head, Omission::checks)) return verdicts;  // The outcome says so.
  for (const auto& check : m.reference.checks) {
    if (m.imported() || std::ranges::count(m.head.checks, check.name, &CheckResult::name) > 0)
      continue;
    verdicts.push_back(m.left_open({MetricKind::check, check.name}, "this check no longer runs"));
  }
  return verdicts;
}

bool trained_in_this_run(const std::optional<Measurement>& base) {
  return base && base->status == Status::ok && base->training;
}

Verdict judge_training(const ComparisonInput& m) {
  const auto& before = trained_in_this_run(m.head.base) ? *m.head.base : m.reference;
  const auto [same, message, losses] = compare_training(m.head, before);
  auto verdict = m.verdict({MetricKind::training, "training"}, !same   ? Decision::missing
                                                               : *same ? Decision::unchanged
                                                                       : Decision::regressed);
  if (same)
    verdict.evidence =
        m.head.base && &before == &*m.head.base ? Evidence::paired : Evidence::stored;
  if (same != true) verdict.note = "--same-training is set, and " + message;
  return verdict;
}

std::string change_of_step(const Measurement& head, const Measurement& before) {
  if (head.step.empty() || before.step.empty() || head.step == before.step) return {};
  return fmt::format("its steps were marked by '{}' and now are by '{}'; give --step to choose one",
                     before.step, head.step);
}

Verdicts judge_unmuted(const ComparisonInput& m) {
  const bool ran = m.head.status == Status::ok;
  if (!ran && m.reference.status != Status::ok) return {};
  if (auto why = change_of_step(m.head, m.reference); !why.empty())
    return {m.verdict(Metric::presence(), Decision::missing, std::move(why))};
  if (const auto why = incomparability(m.head, m.reference); !why.empty()) {
    return {m.left_open(Metric::presence(), why)};
  }
  if (!ran) return judge_loss(m);
  if (m.reference.status != Status::ok) return judge_recovery(m);

  Verdicts verdicts;
  auto time = judge_time(m);
  if (time && m.head.base && m.head.base->status != Status::ok) {
    time->open = true;
    time->note = failure_of(*m.head.base) + (time->note.empty() ? "" : "; " + time->note);
  }
  if (time) verdicts.push_back(*time);
  append(verdicts, judge_counts(m, time.value_or(Verdict{})));
  append(verdicts, judge_counters(m));
  append(verdicts, judge_checks(m));
  for (auto& verdict : judge_measured(m)) {
    if (m.gate.policy.names_metric(m.head.id, verdict.metric.name))
      verdicts.push_back(std::move(verdict));
  }
  if (m.gate.same_training) verdicts.push_back(judge_training(m));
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

Rule Gate::time_rule(const CaseResult& head, const Environment& environment) const {
  const auto suite = suite_of(head.id);
  const bool interleaved = head.base && head.base->status == Status::ok && !head.whole_launches;
  auto noise = usual_noise(device_type(environment), interleaved);
  if (interleaved && launch_deviation.contains(suite))
    noise = noise.calibrated(launch_deviation.at(suite));
  return {.threshold = policy.threshold(head.id, "time", threshold),
          .cases = std::max<std::size_t>(cases, 1),
          .drift = drift.contains(suite) ? drift.at(suite) : 0,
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
  auto verdicts = reference == nullptr
                      ? judge_new(head)
                      : judge_unmuted({.head = head,
                                       .reference = reference_measurement(*reference, head),
                                       .environment = environment,
                                       .base_environment = reference->origin.environment,
                                       .gate = gate});
  for (auto& verdict : verdicts) {
    // Muting time lets a case's time go unjudged. It never lets the case disappear.
    const bool stands_for_time = verdict.metric.leads() && verdict.decision == Decision::added;
    verdict.muted =
        gate.policy.muted(head.id, stands_for_time ? "time" : verdict.metric.name_in_policy());
    apply(gate.acceptances, verdict);
  }
  return verdicts;
}

const Measurement& training_of(const Reference& reference, const CaseResult& head) {
  return trained_in_this_run(head.base) ? *head.base : reference_measurement(reference, head);
}

void add_remarks(CaseResult& head, const Environment& environment, const Reference* reference,
                 const Gate& gate) {
  head.training_verdict.reset();
  head.remarks.clear();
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
  head.remarks = judge_measured({head, before, environment, reference->origin.environment, gate});
  std::erase_if(head.remarks, [](const Verdict& remark) { return !remark.ratio; });
}

Verdict judge_lost(const std::string& id, std::string why, const Gate& gate) {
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
