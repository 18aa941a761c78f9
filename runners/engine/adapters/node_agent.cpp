#include "runners/engine/adapters/node_agent.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "runners/engine/schedule/rank_coordinator.hpp"
#include "runners/model/protocol/agent_config.hpp"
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

}  // namespace

int run_node_agent(std::vector<std::string> words, const std::optional<Sandbox>& sandbox) {
  const auto bench = call_bench();
  AgentConfig{.supervisor = inside_mark(), .remote = "1"}.add_to_this_process();
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const auto container = sandbox ? sandbox->container() : nullptr;
  Supervisor supervisor(
      [&](const auto& enter) {
        enter();
        execvp(arguments[0], arguments.data());
        _exit(127);
      },
      container.get());
  std::array<pollfd, 2> either{{{.fd = bench.descriptor(), .events = POLLIN},
                                {.fd = supervisor.status_pipe(), .events = POLLIN}}};
  poll(either.data(), either.size(), -1);
  const int status = supervisor.status().value_or(0);
  return status < 0 ? 128 - status : status;
}

}  // namespace trainbench::inline engine
