// A call straight into a library passes ATen by, so no observer or profiler would see it.
#pragma once

#include <string_view>

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

namespace trainbench {

inline constexpr std::string_view direct_call_prefix = "direct::";

// Runs `call` as one operator of so many FLOPs. Its name must start with the prefix above.
template <typename Call>
void direct_call(const char* name, double flops, const Call& call) {
  RECORD_FUNCTION(name, std::vector<c10::IValue>{flops});
  call();
}

}  // namespace trainbench
