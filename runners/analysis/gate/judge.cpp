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

Verdicts judge_new(const CaseResult& now) {
  const auto gated = [](const Series& counter) { return counter.better != Better::neither; };
  if (now.status != Status::ok || !(now.time_gated || std::ranges::any_of(now.series.counters(), gated))) {
    return {};
  }
  return {{.id = now.id, .metric = Metric::presence(), .decision = Decision::added}};
}

std::string failure_of(const Measurement& old) {
  return fmt::format("the old side failed ({})", old.status);
}

// The reference ran and today's code did not.
Verdicts judge_loss(const ComparisonInput& m) {
  // Another machine's larger memory, or its GPU, promises nothing about this one.
  if (!m.same_machine() && m.now.status != Status::invalid) {
    if (m.before.launches.empty()) return {};
    return {m.left_open(Metric::presence(), "it ran on machine " + m.old_environment.machine)};
  }
  if (m.now.status != Status::out_of_memory) {
    return {m.verdict(Metric::presence(), Decision::missing,
                      fmt::format("it ran in the baseline; now: {}", m.now.status))};
  }
  auto verdict = m.verdict(Metric::presence(), Decision::regressed,
                           "it ran in the baseline and now runs out of memory");
  verdict.evidence = Evidence::stored;
  return {verdict};
}

// Today's code ran and the reference did not. The fix for a broken main has to be able to pass.
Verdicts judge_recovery(const ComparisonInput& m) {
  Verdicts verdicts{has_failed(m.before)
                        ? m.left_open(Metric::presence(), failure_of(m.before))
                        : m.verdict(Metric::presence(), Decision::incomparable,
                                    fmt::format("the old side was {}", m.before.status))};
  if (auto slowdown = slowdown_before_failure(m)) verdicts.push_back(std::move(*slowdown));
  if (m.before.status != Status::invalid) append(verdicts, judge_counts(m, verdicts.front()));
  return verdicts;
}

Verdicts judge_checks(const ComparisonInput& m) {
  Verdicts verdicts;
  if (omits(m.now, Omission::checks)) return verdicts;  // The outcome says so.
  for (const auto& check : m.before.checks) {
    if (m.imported() || std::ranges::count(m.now.checks, check.name, &CheckResult::name) > 0)
      continue;
    verdicts.push_back(m.left_open({MetricKind::check, check.name}, "this check no longer runs"));
  }
  return verdicts;
}

bool trained_today(const std::optional<Measurement>& old) {
  return old && old->status == Status::ok && old->training;
}

Verdict judge_training(const ComparisonInput& m) {
  const auto& before = trained_today(m.now.old) ? *m.now.old : m.before;
  const auto [same, message, losses] = compare_training(m.now, before);
  auto verdict = m.verdict({MetricKind::training, "training"}, !same   ? Decision::missing
                                                               : *same ? Decision::unchanged
                                                                       : Decision::regressed);
  if (same)
    verdict.evidence = m.now.old && &before == &*m.now.old ? Evidence::paired : Evidence::stored;
  if (same != true) verdict.note = "--same-training is set, and " + message;
  return verdict;
}

std::string change_of_step(const Measurement& now, const Measurement& before) {
  if (now.step.empty() || before.step.empty() || now.step == before.step) return {};
  return fmt::format("its steps were marked by '{}' and now are by '{}'; give --step to choose one",
                     before.step, now.step);
}

Verdicts judge_unmuted(const ComparisonInput& m) {
  const bool ran = m.now.status == Status::ok;
  if (!ran && m.before.status != Status::ok) return {};
  if (auto why = change_of_step(m.now, m.before); !why.empty())
    return {m.verdict(Metric::presence(), Decision::missing, std::move(why))};
  if (const auto why = incomparability(m.now, m.before); !why.empty()) {
    return {m.left_open(Metric::presence(), why)};
  }
  if (!ran) return judge_loss(m);
  if (m.before.status != Status::ok) return judge_recovery(m);

  Verdicts verdicts;
  auto time = judge_time(m);
  if (time && m.now.old && m.now.old->status != Status::ok) {
    time->open = true;
    time->note = failure_of(*m.now.old) + (time->note.empty() ? "" : "; " + time->note);
  }
  if (time) verdicts.push_back(*time);
  append(verdicts, judge_counts(m, time.value_or(Verdict{})));
  append(verdicts, judge_counters(m));
  append(verdicts, judge_checks(m));
  for (auto& verdict : judge_measured(m)) {
    if (m.gate.policy.names_metric(m.now.id, verdict.metric.name))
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

const Measurement& reference_measurement(const Reference& reference, const CaseResult& now) {
  if (reference.live && now.old) return *now.old;
  return reference.result;
}

Rule Gate::time_rule(const CaseResult& now, const Environment& environment) const {
  const auto suite = suite_of(now.id);
  const bool interleaved = now.old && now.old->status == Status::ok && !now.whole_launches;
  auto noise = usual_noise(device_type(environment), interleaved);
  if (interleaved && launch_deviation.contains(suite))
    noise = noise.calibrated(launch_deviation.at(suite));
  return {.threshold = policy.threshold(now.id, "time", threshold),
          .cases = std::max<std::size_t>(cases, 1),
          .drift = drift.contains(suite) ? drift.at(suite) : 0,
          .noise = noise};
}

std::string incomparability(const Measurement& now, const Measurement& before) {
  if (auto why = change_of_step(now, before); !why.empty()) return why;
  // A record that holds only the contract's fields says nothing about its conditions.
  if (before.conditions.empty() || now.conditions.empty() || before.conditions == now.conditions) {
    return {};
  }
  return fmt::format("the workload differs ({})",
                     fmt::join(differences(before.conditions, now.conditions), "; "));
}

std::vector<Verdict> judge(const CaseResult& now, const Environment& environment,
                           const Reference* reference, const Gate& gate) {
  auto verdicts = reference == nullptr
                      ? judge_new(now)
                      : judge_unmuted({.now = now,
                                       .before = reference_measurement(*reference, now),
                                       .environment = environment,
                                       .old_environment = reference->origin.environment,
                                       .gate = gate});
  for (auto& verdict : verdicts) {
    // Muting time lets a case's time go unjudged. It never lets the case disappear.
    const bool stands_for_time = verdict.metric.leads() && verdict.decision == Decision::added;
    verdict.muted =
        gate.policy.muted(now.id, stands_for_time ? "time" : verdict.metric.name_in_policy());
    apply(gate.acceptances, verdict);
  }
  return verdicts;
}

const Measurement& training_of(const Reference& reference, const CaseResult& now) {
  return trained_today(now.old) ? *now.old : reference_measurement(reference, now);
}

void add_remarks(CaseResult& now, const Environment& environment, const Reference* reference,
                 const Gate& gate) {
  now.training_verdict.reset();
  now.remarks.clear();
  if (reference == nullptr || now.status != Status::ok || steps_covered(now) == 0) return;
  const auto& before = reference_measurement(*reference, now);
  if (before.status != Status::ok || !incomparability(now, before).empty()) return;
  if (now.old &&
      launches_disagree(pairs_of(now, *now.old), gate.time_rule(now, environment).noise)) {
    now.warnings.emplace_back(
        "some launches are slower throughout than others, which delays the verdict. `bench "
        "calibrate` measures by how much, and later runs then allow for it");
  }
  if (now.training || before.training)
    now.training_verdict = compare_training(now, training_of(*reference, now));
  now.remarks =
      judge_measured({now, before, environment, reference->origin.environment, gate});
  std::erase_if(now.remarks, [](const Verdict& remark) { return !remark.ratio; });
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
