// Decides whether a case's verdicts call for one more launch.
#pragma once

#include "runners/analysis/gate/rule.hpp"
#include "runners/engine/schedule/budget.hpp"
#include "runners/engine/schedule/case_run.hpp"

namespace trainbench::inline engine {

// Returns that launch's priority, or nothing if the case has had enough. `rule` judges its time.
std::optional<Priority> need_for_a_launch(const CaseRun& case_run, std::vector<Verdict> verdicts,
                                          const Rule& rule);

}  // namespace trainbench::inline engine
