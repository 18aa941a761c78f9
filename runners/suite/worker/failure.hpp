#pragma once

#include <c10/core/Device.h>

#include "runners/model/protocol/protocol.hpp"

namespace trainbench {

// Returns the status and message for the exception that is being handled, with no stack trace.
Reply current_failure(c10::Device device = c10::kCPU);

}  // namespace trainbench
