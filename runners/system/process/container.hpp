// The hooks through which a supervisor puts its child in a sandbox. `bench` makes the object before
// it forks, so the supervisor and the child each act on a copy of their own.
#pragma once

#include <sys/types.h>

namespace trainbench::inline sys {

class Container {
 public:
  virtual ~Container() = default;

  // Runs in the supervisor while the child waits. If it throws, the child does not start.
  virtual void adopt(pid_t child) = 0;
  // Runs in the child, just before exec.
  virtual void enter() = 0;
  // Runs in the supervisor when a traced thread stops. `status` comes from waitpid.
  virtual void stopped(pid_t /*thread*/, int /*status*/) {}
  // Runs in the supervisor when another process queues a signal for it.
  virtual void signalled(int /*signal*/, pid_t /*sender*/) {}
  // Runs in the supervisor once every process is gone, even if `bench` has died.
  virtual void clean_up() = 0;
};

}  // namespace trainbench::inline sys
