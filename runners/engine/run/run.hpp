// The engine turns a request into a record. It prints nothing, and reads no command line.
#pragma once

#include "runners/engine/run/request.hpp"

namespace trainbench::inline engine {

struct SavedRun {
  Record record;  // Its outcome has the exit status.
  std::filesystem::path path;
};

// Returns the default path of a record, for when the user gave none.
std::filesystem::path new_record_path(const std::string& stem);

// Returns the files on the targets' command lines, which no output may overwrite.
std::vector<std::filesystem::path> inputs_of(const TargetSet& target_set);

// Throws InputError if the request's `out` may not be written.
void check_record_path(const RunRequest& request);

// The record is on disk from the first launch on. Throws InputError, or Interrupted once the
// record is saved.
SavedRun run(RunRequest request, const ProgressSink& sink = {});

}  // namespace trainbench::inline engine
