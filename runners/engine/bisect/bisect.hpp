// Finds the commits that caused a regression, for `bench bisect`.
#pragma once

#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

struct BisectRequest {
  RunRequest run;  // Its `against` is ignored, because the good end is the reference.
  std::string good;
  std::string bad = "HEAD";
  std::optional<std::filesystem::path> baseline;  // This file overrides the baselines folder.
  bool restart = false;                           // A restart forgets an interrupted search.
  std::vector<std::string> notes;
};

// Narrows the request to the cases that regressed in a run, and takes that run's two commits where
// the request has none. Throws InputError.
void aim_at_failure(BisectRequest& request, const Record& failed, const std::string& name);

// The returned record compares the bad end with the good one. Throws InputError or Interrupted.
Record bisect(BisectRequest request, const ProgressSink& sink = {});

// Bisects several jobs in turn, and joins their records.
Record bisect_each(const std::vector<BisectRequest>& requests, const ProgressSink& sink = {});

}  // namespace trainbench::inline engine
