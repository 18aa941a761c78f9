// A child process with everything it starts. No part of the tree outlives this object.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runners/system/files/files.hpp"
#include "runners/system/process/command.hpp"
#include "runners/system/process/process_tree.hpp"
#include "runners/system/process/supervisor.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline sys {

// Other descriptors that must be served while Process::receive() waits.
class PollSource {
 public:
  virtual ~PollSource() = default;
  [[nodiscard]] virtual std::vector<int> descriptors() const = 0;
  // Serves the descriptors, and returns true to end the wait.
  virtual bool poll_events() = 0;
};

class Process {
 public:
  // The child's descriptors for what send() writes and for what receive() returns.
  struct Lines {
    int in = -1;  // By default the child reads nothing.
    int out = 1;  // With -1, all that it prints goes to last_output().
  };
  enum class ReadFailure { timed_out, ended, oversized, elsewhere };

  Process(const Command& command, Lines lines);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void send(std::string_view line) const;
  // Drains the process's other output while it waits, so that printing never blocks it.
  std::variant<std::string, ReadFailure> receive(Seconds timeout, std::size_t longest = SIZE_MAX,
                                                 PollSource* source = nullptr);

  // Returns once every known member of the tree has stopped.
  void pause() const;
  void resume() const;
  // Looks for new members, including those that left the process group.
  const std::vector<TreeMember>& scan_tree();

  // Closes the process's input, allows it `grace` to exit, and kills what is left.
  void end(Seconds grace);
  // After end(), returns the exit code or minus the signal, or nothing if it had to be killed.
  [[nodiscard]] std::optional<int> status() { return supervisor_->status(); }
  [[nodiscard]] std::string last_output() const;
  // Drains the output until the process exits, and returns promptly enough to time that exit.
  std::optional<int> wait(Seconds timeout);

 private:
  bool pump(int milliseconds, const std::vector<int>& others = {});

  std::optional<Supervisor> supervisor_;
  std::vector<TreeMember> members_;
  Descriptor requests_;
  Descriptor replies_;
  Descriptor output_;
  std::string unread_;
  std::string tail_;
};

struct Finished {
  bool ok = false;
  std::vector<std::string> lines;  // These come from standard output.
  std::string errors;              // Only the end of standard error is kept.
};

Finished run_to_end(const Command& command);

}  // namespace trainbench::inline sys
