// A Worker is one launched process tree. It runs only while answering, and is stopped in between.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "runners/engine/schedule/rank_coordinator.hpp"
#include "runners/model/protocol/protocol.hpp"
#include "runners/system/process/process.hpp"

namespace trainbench::inline engine {

// A Fault is thrown when a request does not end as `ok`, whether the worker said so or died. Ask
// that worker nothing more, unless the status is `skipped`.
struct Fault {
  Status status;
  std::string message;
  bool killed = false;              // The signal may have come from outside.
  bool crashed = false;             // The process caused the signal itself.
  std::vector<CheckResult> checks;  // A job may fail one while it is timed, as it ends.
};

// The deadline passed before a reply came. The worker has been ended, through no fault of its own.
struct OutOfTime {};

// The traits say how messages speak of a program, and how it starts.
struct LaunchTraits {
  std::string title;  // A title replaces a command that cannot be shown as it is.
  std::string noun = "the worker";
  std::string launch_failure = "does not work as a worker";
  std::string before_handshake;  // If these are empty, a message names the request.
  std::string after_handshake;
  // Starting is not a step, and a short --timeout should not fail on a cold disk.
  Seconds least_time_to_start{60};
  bool sets_up_at_start = false;
  bool may_have_ranks = false;
  bool is_benchs_own = false;  // An adapter's own code says nothing about the user's program.
};

struct Program {
  Command command;
  Setup setup;
  Seconds timeout{};
  LaunchTraits traits;
};

using Paths = std::set<std::filesystem::path>;

class Worker {
 public:
  // Returns at once, so that several workers can load their libraries at the same time. Every
  // file of code that the launch is seen to load is added to `loaded`.
  Worker(Program program, Paths& loaded);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Call this when the Side that owns `loaded` has moved.
  void report_to(Paths& loaded);

  // Any wait that lasts beyond this throws OutOfTime.
  void set_deadline(Clock::time_point deadline) { deadline_ = deadline; }

  // Waits for the worker to have started.
  const Handshake& handshake();

  // `expected` is time that the request is known to need, on top of the time-out. A case that
  // names another worker is passed on to it.
  Reply ask(const Request& request, Seconds expected = {});

  // These two are as of the last request other than a sample.
  [[nodiscard]] const Paths& mapped() const { return mapped_; }
  [[nodiscard]] std::uint64_t resident_bytes() const;

  [[nodiscard]] bool has_ranks() const { return coordinator_ && coordinator_->has_ranks(); }

  [[nodiscard]] bool may_block_others();

  [[nodiscard]] bool has_ended() const { return ended_; }
  // The steps of a stretch can be taken only once, so callers need to know whether any were.
  [[nodiscard]] bool has_stepped() const { return stepped_; }

  // Returns the peak RSS of all its processes, or 0 if some of them are out of bench's reach.
  [[nodiscard]] double peak_bytes() {
    const bool out_of_sight = coordinator_ && coordinator_->is_partly_remote();
    return out_of_sight ? 0 : peak_resident_bytes(process_.scan_tree());
  }

 private:
  Reply ask_itself(const Request& request, Seconds expected);
  Worker& delegate(const std::vector<std::string>& words);
  Reply await(const Request& request, Seconds limit);
  void send(const Request& request);
  Reply receive_reply(Op op, Seconds limit);
  [[nodiscard]] bool ends_the_process(const Request& request, const Reply& reply) const;
  [[noreturn]] void give_up_on(Process::ReadFailure failure, Op op, Seconds limit);
  [[noreturn]] void give_up(Fault fault);

  Program program_;
  Paths* loaded_;
  Clock::time_point launched_ = Clock::now();
  std::optional<RankCoordinator> coordinator_;
  Process process_;
  std::optional<Handshake> handshake_;
  Paths mapped_;
  std::uint64_t resident_bytes_ = 0;
  Clock::time_point deadline_ = Clock::time_point::max();
  bool idle_ = false;
  bool ended_ = false;
  bool stepped_ = false;
  std::map<std::vector<std::string>, std::unique_ptr<Worker>> delegates_;  // A failed one is null.
  std::map<CaseKey, Worker*> delegated_;  // A prepared case stays with its delegate.
};

}  // namespace trainbench::inline engine
