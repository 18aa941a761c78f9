#include "runners/engine/schedule/rank_coordinator.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <random>
#include <ranges>
#include <sstream>
#include <thread>

#include "runners/model/protocol/protocol.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

constexpr const char* loopback = "127.0.0.1";
constexpr std::size_t longest_hello = 256;
constexpr std::size_t laggards_named = 4;

// Other machines can connect only where the user says so, or Slurm has given this job some.
std::string own_address() {
  if (auto given = variable("TRAINBENCH_ADDRESS"); !given.empty()) return given;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  const auto nodes = variable("SLURM_JOB_NODELIST");
  return nodes.empty() || nodes == name.data() ? loopback : name.data();
}

std::string random_token() {
  std::random_device chance;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", chance(), chance(), chance(), chance());
}

}  // namespace

std::string inside_mark() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code none;
  return fmt::format("{} {} {}", boot,
                     std::filesystem::read_symlink("/proc/self/ns/pid", none).string(), getpid());
}

RankCoordinator::RankCoordinator()
    : host_(own_address()),
      listener_(host_ == loopback ? Listener::Reach::this_machine : Listener::Reach::any_machine),
      token_(random_token()) {}

std::string RankCoordinator::address() const {
  return fmt::format("{} {} {}", host_, listener_.port(), token_);
}

void RankCoordinator::send(std::string request) {
  request_ = std::move(request);
  for (const auto& [number, peer] : ranks_) peer->line.send(request_);
}

std::vector<int> RankCoordinator::descriptors() const {
  std::vector open{listener_.descriptor()};
  for (const auto& peer : peers_) open.push_back(peer.line.descriptor());
  return open;
}

bool RankCoordinator::all(bool (*holds)(const Peer&)) const {
  return has_ranks() && std::ssize(ranks_) == size_ &&
         std::ranges::all_of(ranks_, [&](const auto& rank) { return holds(*rank.second); });
}

// The Worker calls this whenever a socket is readable, and it never waits for a line. It accepts
// new connections and handles every complete line. A request is done once all ranks have registered
// and answered. A rank that hangs up with no answer has died.
bool RankCoordinator::poll_events() {
  while (auto admitted = listener_.accept()) peers_.push_back({.line = std::move(*admitted)});
  for (auto& peer : peers_) {
    while (auto line = peer.line.next_line(peer.known ? max_message_bytes : longest_hello))
      handle_line(peer, std::move(*line));
    if (peer.rank && !peer.line.is_open() && !peer.answer && rank_error_.empty())
      rank_error_ = fmt::format("rank {} of {} died", *peer.rank, size_);
  }
  peers_.remove_if([](const Peer& peer) { return !peer.rank && !peer.line.is_open(); });
  // A rank whose script has ended will never vote.
  count_votes();
  return !rank_error_.empty() || all([](const Peer& peer) { return peer.answer.has_value(); });
}

// A peer has to give the token first. After that, a JSON line is its answer to the current request,
// and any other line is one of the messages that the header lists.
void RankCoordinator::handle_line(Peer& peer, std::string line) {
  if (!peer.known) {
    peer.known = line == "hello " + token_;
    if (!peer.known) peer.line.close();
    return;
  }
  if (line.starts_with('{')) {
    peer.answer = std::move(line);
    return;
  }
  std::istringstream words(line);
  std::string verb;
  words >> verb;
  if (verb == "rank") {
    register_rank(peer, words);
  } else if (verb == "vote") {
    words >> peer.vote.emplace();
  } else if (verb == "offer") {
    std::getline(words, offer_);
  } else if (verb == "away") {
    remote_ = true;
  } else if (verb == "at") {
    std::getline(words >> peer.waits >> std::ws, peer.place.emplace());
  } else if (int port = 0; words >> port) {
    const int own = verb == "keep" ? port : Listener(Listener::Reach::this_machine).port();
    ports_.emplace(port, own);
    ports_.emplace(ports_[port], ports_[port]);
    peer.line.send(fmt::format("port {}\n", ports_[port]));
  }
}

void RankCoordinator::register_rank(Peer& peer, std::istream& words) {
  std::int64_t rank = 0;
  words >> rank >> size_ >> peer.machine;
  if (!ranks_.emplace(rank, &peer).second) {
    rank_error_ = fmt::format("the command starts more than one job, and two have a rank {}", rank);
    return;
  }
  peer.rank = rank;
  peer.line.send(request_);
  if (std::ssize(ranks_) < size_) return;
  std::map<std::string, int> on_machine;
  for (const auto& [number, one] : ranks_) ++on_machine[one->machine];
  for (const auto& [number, one] : ranks_)
    one->line.send(fmt::format("team {}\n", on_machine[one->machine]));
}

// A vote is a barrier. Every voter gets the same result, so that all ranks decide alike.
void RankCoordinator::count_votes() {
  if (!all([](const Peer& peer) { return peer.vote || peer.answer; })) return;
  std::int64_t together = 0;
  for (const auto& [number, peer] : ranks_) together |= peer->vote.value_or(0);
  for (const auto& [number, peer] : ranks_) {
    if (std::exchange(peer->vote, std::nullopt))
      peer->line.send(fmt::format("vote {}\n", together));
  }
}

std::vector<std::string> RankCoordinator::take_answers() {
  std::vector<std::string> answers;
  answers.reserve(ranks_.size());
  for (const auto& [number, peer] : ranks_)
    answers.push_back(std::exchange(peer->answer, std::nullopt).value());
  return answers;
}

// Asks every rank where it is. A straggler has not answered, voted or entered a collective.
std::string RankCoordinator::describe_stragglers() {
  using namespace std::chrono_literals;
  for (const auto& [number, peer] : ranks_) peer->line.send("where\n");
  const auto has_said = [](const Peer& peer) { return peer.place.has_value(); };
  for (const auto patience = Clock::now() + 2s; !all(has_said) && Clock::now() < patience;) {
    std::this_thread::sleep_for(10ms);
    poll_events();
  }
  std::vector<std::string> named;
  for (std::int64_t rank = 0; rank < size_ && named.size() < laggards_named; ++rank) {
    const auto* peer = ranks_.contains(rank) ? ranks_[rank] : nullptr;
    if (peer == nullptr) {
      named.push_back(fmt::format("rank {} has not taken a step", rank));
    } else if (!peer->answer && !peer->vote && !peer->waits && std::ssize(ranks_) == size_) {
      named.push_back(
          fmt::format("rank {} hangs {}", rank, peer->place.value_or("and does not answer")));
    }
  }
  if (named.empty()) return "every rank waits in a collective";
  return fmt::format("{}", fmt::join(named, ", and "));
}

void RankCoordinator::dismiss() {
  ranks_.clear();
  peers_.clear();
}

}  // namespace trainbench::inline engine
