// Each rank of a distributed launch connects to `bench`, gets every request and answers for itself.
//
// Besides the protocol's JSON, these lines pass, with trainbench/agent/distributed/coordinator.py
// at the other end:
//
//   hello TOKEN          first on every connection
//   rank R SIZE MACHINE  answered, once all have come, by "team N": the ranks on that machine
//   vote N               answered, once all have voted, by "vote" and the bitwise or of the votes
//   port P               answered by "port Q", the one that this launch uses in place of P
//   keep P               the same, for a port that the system chose and that stays as it is
//   away                 from a node agent: part of the job is out of bench's reach
//   offer JSON           a handshake that counts if the whole command ends without another
//   at W TEXT            the answer to "where": the rank's line, and 1 if it is in a collective
#pragma once

#include <list>
#include <map>

#include "runners/system/process/process.hpp"
#include "runners/system/process/socket.hpp"

namespace trainbench::inline engine {

// Lets a process tell whether it descends from this one.
std::string inside_mark();

class RankCoordinator : public PollSource {
 public:
  RankCoordinator();

  [[nodiscard]] std::string address() const;
  [[nodiscard]] bool has_ranks() const { return !ranks_.empty(); }
  [[nodiscard]] bool is_partly_remote() const { return remote_; }

  [[nodiscard]] const std::string& offer() const { return offer_; }

  // Sends the request to every rank, including those that connect later.
  void send(std::string request);

  [[nodiscard]] std::vector<int> descriptors() const override;
  // Handles what has arrived, and returns true once every rank has answered or one is in trouble.
  bool poll_events() override;
  [[nodiscard]] const std::string& rank_error() const { return rank_error_; }
  std::vector<std::string> take_answers();  // The answers are in rank order.

  // Says which ranks keep the others waiting, and at which line.
  std::string describe_stragglers();

  // Closes the connections, which ends every rank and every node agent.
  void dismiss();

 private:
  struct Peer {
    Connection line;
    bool known = false;
    std::optional<std::int64_t> rank;
    std::string machine;
    std::optional<std::int64_t> vote;
    std::optional<std::string> answer;
    std::optional<std::string> place;
    bool waits = false;
  };

  void handle_line(Peer& peer, std::string line);
  void register_rank(Peer& peer, std::istream& words);
  void count_votes();
  [[nodiscard]] bool all(bool (*holds)(const Peer&)) const;

  std::string host_;
  Listener listener_;
  std::string token_;
  std::string request_;
  std::list<Peer> peers_;
  std::map<std::int64_t, Peer*> ranks_;
  std::int64_t size_ = 0;
  std::map<int, int> ports_;
  bool remote_ = false;
  std::string rank_error_;
  std::string offer_;
};

}  // namespace trainbench::inline engine
