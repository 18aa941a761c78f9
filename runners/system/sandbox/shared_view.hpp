// One view of the files for processes that have no ancestor of ours in common, as the tasks that
// srun starts on a node. They count on seeing each other's files, and NCCL needs that of /dev/shm.
//
// The first to come starts a keeper: a process that enters the sandbox, and stays for as long as
// anybody is connected to it. Each task then joins the keeper's view from where it stands, and so
// keeps the cgroup, the cores and the descriptors that its launcher gave it.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "runners/system/process/supervisor.hpp"
#include "runners/system/sandbox/backends.hpp"

namespace trainbench::inline sys {

class SharedView {
 public:
  // Processes that give the same secret get the same view. Throws InputError.
  SharedView(const Sandbox& sandbox, const std::string& secret);

  // Runs in a child, just before exec.
  void enter() const;

  // The view ends with the object that started its keeper, so that one first waits for the others.
  // With no `patience` it waits for as long as they take.
  void leave(std::optional<std::chrono::milliseconds> patience);

 private:
  std::optional<Supervisor> keeper_;
  Descriptor connection_;
  Invitation invitation_;
};

}  // namespace trainbench::inline sys
