#include <fstream>

#include <boost/algorithm/string.hpp>

#include "runners/cli/options.hpp"
#include "runners/engine/adapters/adapter.hpp"
#include "runners/engine/adapters/node_agent.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/targets/uploads.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {
namespace {

std::optional<Sandbox> inherited_sandbox() {
  Words allowed;
  boost::split(allowed, variable("TRAINBENCH_WRITES"), boost::is_any_of("\n"));
  std::erase(allowed, "");
  auto sandbox = parse_sandbox(allowed);
  std::ifstream list(variable("TRAINBENCH_SUBSTITUTES"));
  for (std::string name, contents;
       sandbox && std::getline(list, name, '\0') && std::getline(list, contents, '\0');)
    sandbox->substitutes[name] = contents;
  return sandbox;
}

}  // namespace

int adapter_main(const Words& words) {
  Adapted adapted{.command = {.words = words},
                  .suite = variable("TRAINBENCH_SUITE"),
                  .name = variable("TRAINBENCH_CASE"),
                  .hook = fmt::format("{0}/hook:{0}", python_api_folder().string())};
  if (!variable(uploads_variable).empty()) adapted.command = adapted.with_hook();
  if (auto sandbox = inherited_sandbox())
    adapted.command.container = [chosen = std::move(*sandbox)] { return chosen.container(); };
  serve_adapted(adapted);
  return 0;
}

int node_agent_main(const Words& words) {
  // The log's path names a process of the machine on which bench runs.
  if (!variable(uploads_variable).empty()) setenv(uploads_variable, "/dev/null", 1);
  return run_node_agent(words, inherited_sandbox());
}

}  // namespace trainbench::inline cli
