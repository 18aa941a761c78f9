#include <fstream>

#include <boost/algorithm/string.hpp>

#include "runners/cli/options.hpp"
#include "runners/engine/adapters/adapter.hpp"
#include "runners/engine/adapters/node_agent.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/model/protocol/agent_config.hpp"

namespace trainbench::inline cli {
namespace {

std::optional<Sandbox> sandbox_of(const AgentConfig& config) {
  Argv allowed;
  boost::split(allowed, config.allowed_writes.value_or(""), boost::is_any_of("\n"));
  std::erase(allowed, "");
  auto sandbox = parse_sandbox(allowed);
  std::ifstream list(config.substitutes.value_or(""));
  for (std::string name, contents;
       sandbox && std::getline(list, name, '\0') && std::getline(list, contents, '\0');)
    sandbox->substitutes[name] = contents;
  return sandbox;
}

}  // namespace

int adapter_main(const Argv& words) {
  const auto config = AgentConfig::read();
  Adapted adapted{.command = {.argv = words},
                  .suite = config.suite.value_or(""),
                  .name = config.case_name.value_or(""),
                  .hook = fmt::format("{0}/hook:{0}", python_api_folder().string())};
  if (config.uploads_log) adapted.command = adapted.with_hook();
  if (const auto sandbox = sandbox_of(config)) sandbox->enclose(adapted.command);
  serve_adapted(adapted);
  return 0;
}

int node_agent_main(const Argv& words) {
  const auto config = AgentConfig::read();
  // The log's path names a process of the machine on which bench runs.
  if (config.uploads_log) AgentConfig{.uploads_log = "/dev/null"}.add_to_this_process();
  return run_node_agent(words, sandbox_of(config));
}

}  // namespace trainbench::inline cli
