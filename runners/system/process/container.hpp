// Something that a child runs inside, and that its supervisor looks after. `bench` makes it before
// it forks, so the supervisor and the child each act on a copy of their own.
#pragma once

#include <sys/types.h>

namespace trainbench::inline sys {

class Container {
 public:
  virtual ~Container() = default;

  // In the supervisor, while the child waits. If this throws, the child does not start.
  virtual void adopt(pid_t child) = 0;
  // In the child, just before it becomes the command.
  virtual void enter() = 0;
  // In the supervisor, for a thread that it traces. `status` is waitpid's.
  virtual void stopped(pid_t /*thread*/, int /*status*/) {}
  // In the supervisor, once every process is gone, even if `bench` is gone too.
  virtual void clean_up() = 0;
};

}  // namespace trainbench::inline sys
