// A subject is a program that knows nothing of `bench`, and is measured by running it.
#pragma once

#include <memory>

#include "runners/model/protocol/protocol.hpp"
#include "runners/system/process/command.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {

class Subject {
 public:
  virtual ~Subject() = default;

  // These throw InputError if the program fails.
  [[nodiscard]] virtual std::vector<std::string> cases() = 0;
  [[nodiscard]] virtual Reply prepare(const std::string& name) = 0;
  [[nodiscard]] virtual Reply sample(const std::string& name, std::int64_t steps) = 0;
};

// A step is one run of the command.
std::unique_ptr<Subject> whole_process(Command command, std::string name);

// A step is one iteration of a benchmark.
std::unique_ptr<Subject> gbench_program(Command command);

// Reads the executable's contents, because trying a flag on an unknown program could do harm.
bool is_gbench_program(const Command& command);

// Returns the file that the command runs, past a wrapper such as env or taskset, or an empty path.
std::filesystem::path executable_of(const Command& command);

// Throws InputError, with the command's last output, unless it exits with 0.
Seconds timed_run(const Command& command);

}  // namespace trainbench::inline engine
