// Each detector looks for one cause. findings.cpp has the table of when each of them runs.
#pragma once

#include <optional>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

using Found = std::optional<Finding>;
using Findings = std::vector<Finding>;

// Less than this is within the machine's own drift, and not worth a person's time.
inline constexpr double worthwhile = 0.15;

// These are in antipatterns.cpp, and need only the operators.
Found repeated_batches(const Profile& profile);
Found host_reads(const Profile& profile);
Found op_loop(const Profile& profile);
Found evaluation_in_step(const Profile& profile);
Found upscaled_input(const Profile& profile);
Found mixed_layout(const Profile& profile);
Found garbage_collection(const Profile& profile);
Found wait_for_data(const CaseResult& result);

// These are in wasted_compute.cpp, and ask whether the computation is needed.
Found slow_precision(const Profile& profile);
Found padding(const Profile& profile);
Found unused_gradients(const Profile& profile);
Found repeated_work(const Profile& profile);
Found recomputation(const Profile& profile);
Found repeated_backward(const Profile& profile);
Found discarded_results(const Profile& profile);
Found denormals(const Profile& profile);
Found attention_in_pieces(const Profile& profile);

// These are in resources.cpp, and ask whether the job fits its machine.
Found recompilation(const Profile& profile);
Found competing_thread(const Profile& profile);
Found tiny_batch(const CaseResult& result);
Findings doubtful_settings(const Profile& profile);

// Finds time outside the model's computation. What `known` explains is left out.
Findings overheads(const CaseResult& result, const Findings& known);
Findings growth_findings(const Profile& profile);

inline void keep(Findings& findings, Found found, double least = worthwhile) {
  if (found && found->share >= least) findings.push_back(std::move(*found));
}

}  // namespace trainbench::inline analysis
