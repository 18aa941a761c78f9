#include "runners/engine/adapters/node_agent.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "runners/engine/schedule/rank_coordinator.hpp"
#include "runners/model/protocol/agent_config.hpp"
#include "runners/system/sandbox/shared_view.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

Connection call_bench() {
  std::string host;
  std::string port;
  std::string token;
  std::istringstream(AgentConfig::read().coordinator.value_or("")) >> host >> port >> token;
  try {
    Connection bench(host, port);
    bench.send(fmt::format("hello {}\naway\n", token));
    return bench;
  } catch (const InputError& error) {
    throw InputError(
        "{}. Where bench runs, set TRAINBENCH_ADDRESS to a name by which the other machines reach "
        "it",
        error.what());
  }
}

// Returns once the task and all that it started are gone.
int run_task(std::vector<std::string> words, const std::optional<SharedView>& view,
             const Connection& bench) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  Supervisor supervisor(
      [&](const auto& /*enter*/) {
        try {
          if (view) view->enter();
          execvp(arguments[0], arguments.data());
        } catch (const std::exception& error) {
          write_all(STDERR_FILENO,
                    fmt::format("bench: cannot join this node's sandbox: {}\n", error.what()));
        }
        _exit(127);
      },
      nullptr);
  std::array<pollfd, 2> either{{{.fd = bench.descriptor(), .events = POLLIN},
                                {.fd = supervisor.status_pipe(), .events = POLLIN}}};
  poll(either.data(), either.size(), -1);
  return supervisor.status().value_or(0);
}

}  // namespace

int run_node_agent(std::vector<std::string> words, const std::optional<Sandbox>& sandbox) {
  using namespace std::chrono_literals;
  const auto bench = call_bench();
  AgentConfig{.supervisor = inside_mark(), .remote = "1"}.add_to_this_process();
  // The coordinator's address ends in a token, which no other launch has.
  std::optional<SharedView> view;
  if (sandbox) view.emplace(*sandbox, AgentConfig::read().coordinator.value_or(""));
  const int status = run_task(std::move(words), view, bench);
  // The others may wait for a failed task for ever, and its launcher has to hear of the failure.
  if (view) view->leave(status == 0 ? std::nullopt : std::optional(5000ms));
  return status < 0 ? 128 - status : status;
}

}  // namespace trainbench::inline engine
