// Configures what `bench` puts inside a launch: the Python agent, adapters and node agents.
//
// It travels in one variable as NAME=VALUE entries, of which the last of a name counts. That is not
// JSON, because a path may hold any bytes, and importing a parser would slow every timed start-up.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace trainbench::inline schema {

struct AgentConfig {
  using Value = std::optional<std::string>;
  using Variables = std::map<std::string, std::string>;

  Value script;            // Results show the script under this name.
  Value step;              // This is a kind of step, as --step takes it, or empty to detect one.
  Value step_name;         // An earlier launch found that this model or function ends a step.
  Value timeout;           // `bench` waits this many seconds for a reply.
  Value explain_steps;     // `bench explain` profiles this many steps, and 0 leaves it open.
  Value explain_patience;  // It gives up on a step after this many seconds.
  Value unobserved;        // If set, it only samples the stack, and gives this as the reason.
  Value samples_lines;     // If set, the stack is sampled from the start of the job.
  Value levers;            // `bench tune` lists the levers to apply, or asks which fit with "?".
  Value head_root;         // A launch at the base commit must import nothing from this checkout.
  Value base_root;         // Such a launch imports from this checkout instead.
  Value bytecode_folder;   // Compiled modules are kept here between launches.
  Value imports_log;       // A process appends each file that it imports to this one.
  Value uploads_log;       // Uploads are withheld if this is set, and are listed in that file.
  Value coordinator;       // The ranks of a job reach `bench` at this "HOST PORT TOKEN".
  Value supervisor;        // Local processes descend from this "BOOT_ID PID_NAMESPACE PID".
  Value node_agent;        // Any other process restarts under this program.
  Value remote;            // It is set once a process has been restarted in that way.
  Value allowed_writes;    // Adapters and node agents let writes through to these, one a line.
  Value substitutes;       // This file lists the substitutes of an adapter's sandbox.
  Value suite;             // An adapter reports its cases under this suite.
  Value case_name;         // It is empty for a Google Benchmark program, which names its own.

  // Returns what a command with these variables would see. With none, that is this process's own.
  static AgentConfig read(const Variables& variables = {});

  // These two change only the fields that have a value here.
  void add_to(Variables& variables) const;
  void add_to_this_process() const;
};

}  // namespace trainbench::inline schema
