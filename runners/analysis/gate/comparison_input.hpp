// The judge's parts, one for each kind of metric. Only gate/ includes this.
#pragma once

#include "runners/analysis/gate/judge.hpp"

namespace trainbench::inline analysis {

// A case that ran today, and a reference that is the same workload.
struct ComparisonInput {
  const CaseResult& head;
  const Measurement& reference;
  const Environment& environment;
  const Environment& base_environment;
  const Gate& gate;

  // Another tool's file says little about its machine, and has repetitions for launches.
  [[nodiscard]] bool imported() const {
    return environment.worker == imported_worker || base_environment.worker == imported_worker;
  }
  [[nodiscard]] bool same_machine() const {
    return imported() || environment.machine == base_environment.machine;
  }
  [[nodiscard]] bool paired() const {
    return head.base && head.base->status == Status::ok && !head.base->launches.empty();
  }
  // Returns a stored reference's code as it ran again today, or null if it did not.
  [[nodiscard]] const Measurement* replay() const {
    return head.base && &*head.base != &reference ? &*head.base : nullptr;
  }

  [[nodiscard]] Rule time_rule() const { return gate.time_rule(head, environment); }

  [[nodiscard]] Verdict verdict(Metric metric, Decision decision, std::string note = {}) const {
    return {
        .id = head.id, .metric = std::move(metric), .decision = decision, .note = std::move(note)};
  }
  [[nodiscard]] Verdict left_open(Metric metric, std::string why) const {
    auto open = verdict(std::move(metric), Decision::incomparable, std::move(why));
    open.not_compared = true;
    return open;
  }
};

// Returns nothing where neither side gates time.
std::optional<Verdict> judge_time(const ComparisonInput& input);
// A base that fails after it has been timed does not take back a slowdown that it has shown.
std::optional<Verdict> slowdown_before_failure(const ComparisonInput& input);
std::vector<Verdict> judge_counts(const ComparisonInput& input, const Verdict& time);
std::vector<Verdict> judge_counters(const ComparisonInput& input);
std::vector<Verdict> judge_measured(const ComparisonInput& input);
std::vector<Verdict> judge_job(const ComparisonInput& input);
// Sets `explained_by`. It needs to know which verdicts are muted.
void fold_into_findings(const ComparisonInput& input, std::vector<Verdict>& verdicts);

// Copies a test's result into the verdict. The test must have taken a log ratio that is above 0 for
// a change for the worse, whichever way `better` points.
void adopt(Verdict& verdict, const TestResult& test_result, Better better);

// Judges values that have no noise. A difference within `allowed` is no change.
Verdict judge_exact(Verdict verdict, double after, double before, double allowed, Better better);

// Estimates a metric's logarithm. Repetitions share one process's bias, but one file has no more.
Estimate from_repetitions(std::vector<double> values, const std::optional<Aggregate>& aggregate);

}  // namespace trainbench::inline analysis
