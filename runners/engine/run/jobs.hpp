// Runs several jobs in turn, and joins their records.
#pragma once

#include "runners/engine/run/run.hpp"

namespace trainbench::inline engine {

using NamedRequests = std::vector<std::pair<std::string, RunRequest>>;

// The jobs share one false-alarm rate, and are not contrasted. One that cannot start is lost
// evidence, and does not stop the others. The first request says where the record goes.
SavedRun run_jobs(const NamedRequests& jobs, const Argv& arguments, const ProgressSink& sink);

}  // namespace trainbench::inline engine
