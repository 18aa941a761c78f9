// A worker that answers for a program which does not speak the protocol.
#pragma once

#include <filesystem>
#include <string>

#include "runners/system/process/command.hpp"

namespace trainbench::inline engine {

struct Adapted {
  Command command;
  std::string suite;
  std::string name;  // of a whole process; empty for a Google Benchmark program
  std::string hook;  // folders that make Python report what it imports, once they are on its path

  // Returns the command with the hook on the path of any Python that it starts.
  [[nodiscard]] Command with_hook() const;
};

// Returns when `bench` has no more requests.
void serve_adapted(const Adapted& adapted);

}  // namespace trainbench::inline engine
