// Measures single cases at any commit of a range, with the engine's own launches.
#pragma once

#include "runners/engine/bisect/ancestry.hpp"
#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

struct CommitError {
  Node commit;
  std::string reason;
};

// Each commit is checked out and built once. Every function throws CommitError if that commit
// cannot be measured.
class CommitRunner {
 public:
  CommitRunner(const RunRequest& request, const Ancestry& ancestry, const ProgressSink& sink);

  // `like` is the case as the bad end ran it.
  // The result has its work counts, and no timing.
  const CaseResult& inspected(const CaseResult& like, Node commit);
  // Does the same, and also profiles the timed steps.
  const CaseResult& profiled(const CaseResult& like, Node commit);
  // Times one launch of `commit`, in alternation with `reference` as its old side. It takes `steps`
  // steps, or for 0 goes as far as the bad end did.
  CaseResult alternated(const CaseResult& like, Node commit, Node reference, std::int64_t steps);
  // Summarises the launches of that pair so far. If `with_lines`, both jobs are sampled too.
  CaseResult summarised(const CaseResult& like, Node commit, Node reference, std::int64_t steps,
                        bool with_lines);

 private:
  CaseRun case_run_at(const CaseResult& like, Node commit);
  CaseResult with_data(const CaseResult& like, CaseResult paired, Node commit, Node reference);

  const RunRequest& request_;
  const Ancestry& ancestry_;
  const ProgressSink& sink_;
  std::map<std::pair<const Target*, Node>, Side> sides_;
  std::map<std::pair<std::string, Node>, CaseRun> inspected_;
  std::map<std::tuple<std::string, Node, Node, std::int64_t>, CaseRun> pairs_;
  Experiment experiment_;
};

}  // namespace trainbench::inline engine
