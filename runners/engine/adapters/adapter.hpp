// An adapter is a worker that answers on behalf of a program which does not speak the protocol.
#pragma once

#include <filesystem>
#include <string>

#include "runners/system/process/command.hpp"

namespace trainbench::inline engine {

struct Adapted {
  Command command;
  std::string suite;
  std::string name;  // A whole process has a name, and a Google Benchmark program has none.
  std::string hook;  // These folders on its path make Python report what it imports.

  // Returns the command with the hook on the path of any Python that it starts.
  [[nodiscard]] Command with_hook() const;
};

// Returns when `bench` has no more requests.
void serve_adapted(const Adapted& adapted);

}  // namespace trainbench::inline engine
