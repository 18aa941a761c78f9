// Turns Ctrl-C, SIGTERM and SIGHUP into an exception, so that a run unwinds and saves its record.
#pragma once

namespace trainbench::inline sys {

struct Interrupted {
  int signal;
};

void catch_interrupts();
void throw_if_interrupted();

}  // namespace trainbench::inline sys
