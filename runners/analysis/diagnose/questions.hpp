// The four questions that every script is asked. Each answers with what a fix would save.
#pragma once

#include <optional>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

using Found = std::optional<Finding>;
using Findings = std::vector<Finding>;

// Less than this is within the machine's own drift, and not worth a person's time.
inline constexpr double worthwhile = 0.15;

// Where does time go outside the model's computation? What `known` explains is left out.
Findings overheads(const CaseResult& result, const Findings& known);
// Is the computation needed?
Findings wasted_compute(const Profile& profile);
// Does anything grow?
Findings growth_findings(const Profile& profile);
// Does the job fit its machine?
Findings resource_problems(const CaseResult& result);

inline void keep(Findings& findings, Found found, double least = worthwhile) {
  if (found && found->share >= least) findings.push_back(std::move(*found));
}

}  // namespace trainbench::inline analysis
