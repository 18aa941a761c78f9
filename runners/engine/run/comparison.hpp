// Compares one part of a run with baselines or old code, and says what evidence is still missing.
#pragma once

#include "runners/engine/run/open.hpp"
#include "runners/engine/run/replays.hpp"
#include "runners/engine/schedule/schedule.hpp"

namespace trainbench::inline engine {

class Comparison : public StoppingRule {
 public:
  // Reads every baseline, policy and calibration, so that a bad one stops the run before it
  // measures, and pairs the plan's cases with old code where there is any.
  Comparison(const RunRequest& request, Part& part, Plan& plan, const ProgressSink& sink);
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  std::optional<Inspection> next_base_check(CaseRun& case_run) override;
  [[nodiscard]] bool wants_turns(const CaseRun& case_run, const Pairs& so_far) const override;
  [[nodiscard]] std::optional<Priority> wants_launch(const CaseRun& case_run) const override;
  [[nodiscard]] bool wants_recount(const CaseRun& case_run) const override;
  [[nodiscard]] std::optional<double> wants_perturbed_run(const CaseRun& case_run) const override;
  [[nodiscard]] std::optional<Explanation> wants_profile(const CaseRun& case_run) const override;

  // Sets what the record says of the reference, and the verdicts on cases that have vanished.
  void describe(Record& frame) const;
  [[nodiscard]] std::vector<std::string> notes() const;
  [[nodiscard]] std::vector<std::string> idle_rules() const;

  // Each regression comes with its cause and the command that reproduces it. This also
  // sets the case's remarks.
  [[nodiscard]] std::vector<Verdict> conclude(CaseRun& case_run);

 private:
  void open(const AgainstBaselines& against, const ProgressSink& sink);
  void open(const AgainstRevision& against, const ProgressSink& sink);
  void open(const AgainstCommit& against, const ProgressSink& sink);
  void open(const AgainstCommand& against, const ProgressSink& sink);
  void open(const AgainstNothing& /*against*/, const ProgressSink& /*sink*/) {}
  void pair_with_live(Side base);
  void pair_with_failure(const BaseFails& failure);
  void take_rules_from(const Repository& repository, const std::string& base);
  void find_lost_baselines();
  void leave_open(const std::string& doubt);
  void migrate_references();
  void note_what_both_sides_share();
  void note_environments();
  [[nodiscard]] std::optional<Inspection> next_live_side_check(CaseRun& case_run);
  [[nodiscard]] std::string lost_evidence(const CaseRun& case_run) const;
  [[nodiscard]] Rule time_rule(const CaseRun& case_run) const;
  [[nodiscard]] bool promises_cases(const Reference& reference) const;
  [[nodiscard]] const Reference* reference_of(const CaseRun& case_run) const;
  [[nodiscard]] std::vector<Verdict> verdicts(const CaseRun& case_run) const;

  const RunRequest& request_;
  const Part& part_;
  Side& head_;
  const Plan& plan_;
  std::vector<std::reference_wrapper<CaseRun>> case_runs_;
  Gate gate_;
  References references_;
  Replays replays_;
  std::optional<Side> live_;
  std::string against_;
  std::string base_commit_;
  bool same_code_ = false;
  std::string fault_of_ours_;  // It explains a base's failure that bench itself caused.
  Settings lost_;              // For each id, this says what the reference has and the run lacks.
  std::vector<std::string> changed_packages_;
  std::vector<std::string> notes_;
  std::vector<std::string> gaps_;
};

}  // namespace trainbench::inline engine
