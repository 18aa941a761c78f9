// Whether a case's verdicts call for one more launch.
#pragma once

#include "runners/gate/rule.hpp"
#include "runners/schedule/budget.hpp"
#include "runners/schedule/job.hpp"

namespace trainbench {

// How much that launch matters, or nothing if the case has had enough. `rule` is that for its time.
std::optional<Priority> need_for_a_launch(const Job& job, std::vector<Verdict> verdicts,
                                          const Rule& rule);

}  // namespace trainbench
