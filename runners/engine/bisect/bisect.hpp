// Which commit made it slower: a request in, a record with a bisection out.
#pragma once

#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

struct BisectRequest {
  RunRequest run;  // what to measure and how to judge it; what it is against is left aside
  std::string good;
  std::string bad = "HEAD";
  std::optional<std::filesystem::path> baseline;  // in place of the folder's
  bool restart = false;                           // forget an interrupted search
  std::vector<std::string> notes;
};

// Narrows the request to the cases that regressed in a run, and takes that run's two commits where
// the request has none. Throws InputError.
void aim_at_failure(BisectRequest& request, const Record& failed, const std::string& name);

// The record is that of the bad end against the good one. Throws InputError, or Interrupted.
Record bisect(BisectRequest request, const ProgressSink& sink = {});

// For several jobs, one after another, as one record.
Record bisect_each(const std::vector<BisectRequest>& requests, const ProgressSink& sink = {});

}  // namespace trainbench::inline engine
