// The hook withholds a launch's uploads, and names each in a file that this process holds.
#pragma once

#include <string>

namespace trainbench::inline engine {

// Returns that file's path, which switches the withholding on in an AgentConfig.
std::string upload_log();

// Returns a sentence on the uploads that were withheld since the last call, or nothing.
std::string take_upload_note();

}  // namespace trainbench::inline engine
