// The engine: a request in, a record out. It prints nothing, and reads no command line.
#pragma once

#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

struct SavedRun {
  Record record;  // its outcome holds the exit status
  std::filesystem::path path;
};

// For a record that the user gave no place.
std::filesystem::path new_record_path(const std::string& stem);

// The files on its command lines, which no output may replace.
std::vector<std::filesystem::path> inputs_of(const TargetSet& target);

// Throws InputError if the request's `out` may not be written.
void check_record_path(const RunRequest& request);

// The record is on disk from the first launch on. Throws InputError, or Interrupted once the
// record is saved.
SavedRun run(RunRequest request, const ProgressSink& sink = {});

}  // namespace trainbench::inline engine
