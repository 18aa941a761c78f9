// The part of NVML's C interface that bench calls. It is declared here because bench builds without
// CUDA and loads the library at run time; a CUDA build of the tests holds it to nvml.h.
#pragma once

#include <array>

namespace trainbench::inline sys::nvml {

using Result = int;
using Device = void*;

inline constexpr Result success = 0;
inline constexpr Result insufficient_size = 7;
inline constexpr int sm_clock = 1;
inline constexpr unsigned exclusive_process_mode = 3;
inline constexpr unsigned text_bytes = 96;  // A name, a UUID or a driver version fits in this.

inline constexpr unsigned instant_power_field = 186;
inline constexpr int unsigned_int_type = 1;
struct FieldValue {
  unsigned field = 0;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency = 0;
  int type = 0;
  Result result = -1;
  alignas(8) unsigned value = 0;  // NVML has an 8-byte union here.
};

struct Throttle {
  unsigned long long bit;
  const char* cause;
};
// The other bits, such as an idle GPU's, are harmless.
inline constexpr std::array<Throttle, 5> throttles{{{0x04, "power cap"},
                                                    {0x08, "hardware slowdown"},
                                                    {0x20, "heat"},
                                                    {0x40, "heat, in hardware"},
                                                    {0x80, "power brake"}}};

}  // namespace trainbench::inline sys::nvml
