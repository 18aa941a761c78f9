// The pool owns an Experiment's live workers.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "runners/engine/schedule/case_run.hpp"

namespace trainbench::inline engine {

class Pool {
 public:
  using Key = std::pair<Side*, std::string>;  // The string names the process-wide settings.

  static Key key_of(const CaseRun& case_run, Arm arm) {
    return {case_run.side(arm), case_run.process};
  }

  // Readies these workers, with this seed. Others end if the room is needed, or if these are to be
  // `exclusive`. Missing ones start at the same time, except that one whose start is its set-up
  // waits until it is asked for.
  void open(const std::set<Key>& keys, std::size_t seed, bool exclusive);

  void close(const Key& key) { workers_.erase(key); }
  void clear() { workers_.clear(); }

  // Returns the worker's seed, if it is live.
  [[nodiscard]] std::optional<std::size_t> seed_of(const Key& key) const;
  Worker& operator[](const Key& key);

  // Returns the previous deadline.
  Clock::time_point set_deadline(Clock::time_point deadline) {
    return std::exchange(deadline_, deadline);
  }

  [[nodiscard]] std::size_t size() const { return workers_.size(); }
  [[nodiscard]] bool is_short_of_memory() const;

  static constexpr std::size_t most_workers = 12;

 private:
  struct Launch {
    std::unique_ptr<Worker> worker;
    std::size_t seed = 0;
  };

  [[nodiscard]] std::unique_ptr<Worker> start(Side& side) const;

  std::map<Key, Launch> workers_;
  std::size_t seed_ = 0;
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace trainbench::inline engine
