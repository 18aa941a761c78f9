// Measures single cases at any commit of a range, with the engine's own launches.
#pragma once

#include "runners/run/request.hpp"
#include "runners/search/ancestry.hpp"

namespace trainbench {

// That a commit cannot be measured, and why.
struct Breakage {
  Node commit;
  std::string reason;
};

// Each commit is checked out and built once. Every function throws Breakage.
class Rig {
 public:
  Rig(const RunRequest& request, const Ancestry& ancestry, const Narrator& narrator);

  // `like` is the case as the bad end ran it.
  // The result has its work counts, and no timing.
  const CaseResult& inspected(const CaseResult& like, Node commit);
  // The same, with a profile of the steps that are timed.
  const CaseResult& profiled(const CaseResult& like, Node commit);
  // With one launch, and one of `reference` as its old side.
  CaseResult alternated(const CaseResult& like, Node commit, Node reference);

 private:
  Job job_at(const CaseResult& like, Node commit);

  const RunRequest& request_;
  const Ancestry& ancestry_;
  const Narrator& narrator_;
  std::map<std::pair<const Kind*, Node>, Side> sides_;
  std::map<std::pair<std::string, Node>, Job> inspected_;
  std::map<std::tuple<std::string, Node, Node>, Job> pairs_;
  Experiment experiment_;
};

}  // namespace trainbench
