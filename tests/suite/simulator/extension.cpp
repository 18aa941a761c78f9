// What simulated.py calls, once it has loaded the simulator into Python.
#include <utility>

#include "tests/suite/simulator/simulator.hpp"

using namespace trainbench::simulator;

extern "C" {
void sim_work(std::int64_t microseconds) {
  begin_kernel("work", std::chrono::microseconds(microseconds));
}
// Returns whether the capture that this ends is sound.
bool sim_capture(bool on) {
  behaviour().captures_a_graph = on;
  return !std::exchange(behaviour().capture_is_spoilt, false);
}
}
