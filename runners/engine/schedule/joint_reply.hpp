// Combines the replies of all ranks into one.
#pragma once

#include "runners/model/protocol/protocol.hpp"

namespace trainbench::inline engine {

// A step is as slow as its slowest rank, and each count is the largest. Samples and tokens add
// up. The profile is that of the rank which the others wait for, or else rank 0's.
Reply joint_reply(std::vector<Reply> replies);

}  // namespace trainbench::inline engine
