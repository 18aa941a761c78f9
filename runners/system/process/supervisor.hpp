// Every child of `bench` starts under a supervisor: a small forked process that is a subreaper, so
// orphans are reparented to it and no fork, new session or daemon escapes.
//
// The supervisor blocks all signals and polls two descriptors. A signalfd wakes it to reap
// children, pass ptrace stops to the Container, and write the child's exit status to the status
// pipe. The parent pipe closes when `bench` is done or dies. The supervisor then kills all its
// descendants, and lets the Container clean up.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "runners/system/files/files.hpp"
#include "runners/system/process/container.hpp"

namespace trainbench::inline sys {

struct Pipe {
  Descriptor read;
  Descriptor write;
};
// Both ends close on exec, and are above the descriptors that a child moves them to.
Pipe make_pipe();

class Supervisor {
 public:
  // Runs in the child, and does not return. It has to call `enter`, which may throw, before it
  // execs.
  using ExecChild = std::function<void(const std::function<void()>& enter)>;

  Supervisor(const ExecChild& become, Container* container);  // `container` may be null.
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { kill_all(); }

  [[nodiscard]] pid_t pid() const { return pid_; }

  // Returns the child's exit code, or minus the signal, once the child has ended by itself.
  std::optional<int> status();
  // This descriptor becomes readable when the child ends.
  [[nodiscard]] int status_pipe() const { return status_pipe_.get(); }

  // Returns when every descendant is gone.
  void kill_all();

 private:
  pid_t pid_ = 0;
  Descriptor parent_pipe_;
  Descriptor status_pipe_;
  std::optional<int> status_;
};

}  // namespace trainbench::inline sys
