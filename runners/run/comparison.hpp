// What one part of a run is compared with, baselines or old code, and the evidence that it lacks.
#pragma once

#include "runners/run/open.hpp"
#include "runners/run/replays.hpp"
#include "runners/schedule/schedule.hpp"

namespace trainbench {

class Comparison : public Referee {
 public:
  // Reads every baseline, policy and calibration, so that a bad one stops the run before it
  // measures, and pairs the plan's jobs with old code where there is any.
  Comparison(const RunRequest& request, Part& part, Plan& plan, const Narrator& narrator);
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  std::optional<Inspection> doubts_about_old_side(Job& job) override;
  [[nodiscard]] bool wants_turns(const Job& job, const Pairs& so_far) const override;
  [[nodiscard]] std::optional<Priority> wants_launch(const Job& job) const override;
  [[nodiscard]] bool wants_recount(const Job& job) const override;
  [[nodiscard]] std::optional<double> wants_twin(const Job& job) const override;
  [[nodiscard]] std::optional<Explanation> wants_profile(const Job& job) const override;

  // Sets what the record says of the reference, and the verdicts on cases that have vanished.
  void describe(Record& frame) const;
  [[nodiscard]] std::vector<std::string> notes() const;
  [[nodiscard]] std::vector<std::string> idle_rules() const;

  // Each regression comes with its cause and the command that reproduces it. This also
  // sets the case's remarks.
  [[nodiscard]] std::vector<Verdict> conclude(Job& job);

 private:
  void open(const AgainstBaselines& against, const Narrator& narrator);
  void open(const AgainstRevision& against, const Narrator& narrator);
  void open(const AgainstCommit& against, const Narrator& narrator);
  void open(const AgainstRival& against, const Narrator& narrator);
  void open(const AgainstNothing& /*against*/, const Narrator& /*narrator*/) {}
  void pair_with_live(Side old);
  void pair_with_failure(const OldSideFails& failure);
  void take_rules_from(const Repository& repository, const std::string& base);
  void find_lost_baselines();
  void leave_open(const std::string& doubt);
  void inherit_references();
  void note_what_both_sides_share();
  void note_environments();
  [[nodiscard]] std::optional<Inspection> doubts_about_live(Job& job);
  [[nodiscard]] std::string lost_evidence(const Job& job) const;
  [[nodiscard]] Rule time_rule(const Job& job) const;
  [[nodiscard]] bool promises_cases(const Reference& reference) const;
  [[nodiscard]] const Reference* reference_of(const Job& job) const;
  [[nodiscard]] std::vector<Verdict> verdicts(const Job& job) const;

  const RunRequest& request_;
  const Part& part_;
  Side& today_;
  const Plan& plan_;
  std::vector<std::reference_wrapper<Job>> jobs_;
  Gate gate_;
  References references_;
  Replays replays_;
  std::optional<Side> live_;
  std::string against_;
  std::string base_commit_;
  bool same_code_ = false;
  std::string fault_of_ours_;  // It says why the old side's failure is bench's doing, if it is.
  Settings lost_;              // It says, for each id, what the reference has and this run lacks.
  std::vector<std::string> changed_packages_;
  std::vector<std::string> notes_;
  std::vector<std::string> gaps_;
};

}  // namespace trainbench
