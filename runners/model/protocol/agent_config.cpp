#include "runners/model/protocol/agent_config.hpp"

#include <cstdlib>
#include <sstream>

#include <boost/pfr.hpp>

#include "runners/system/text/shell.hpp"

namespace trainbench::inline schema {
namespace {

constexpr const char* config_variable = "TRAINBENCH_AGENT";
constexpr char end_of_entry = '\x1e';

// An entry has the name of its field, so the Python agent's Config has to use the same names.
void for_each_setting(auto& config, const auto& visit) {
  constexpr auto names = boost::pfr::names_as_array<AgentConfig>();
  boost::pfr::for_each_field(
      config, [&](auto& value, std::size_t i) { visit(std::string(names.at(i)) + '=', value); });
}

std::string entries_in(const AgentConfig::Variables& variables) {
  const auto own = variables.find(config_variable);
  return own == variables.end() ? variable(config_variable) : own->second;
}

}  // namespace

AgentConfig AgentConfig::read(const Variables& variables) {
  AgentConfig config;
  std::istringstream entries(entries_in(variables));
  for (std::string entry; std::getline(entries, entry, end_of_entry);) {
    for_each_setting(config, [&](std::string_view name, Value& value) {
      if (entry.starts_with(name)) value = entry.substr(name.size());
    });
  }
  return config;
}

void AgentConfig::add_to(Variables& variables) const {
  auto entries = entries_in(variables);
  for_each_setting(*this, [&](const std::string& name, const Value& value) {
    if (value) entries += name + *value + end_of_entry;
  });
  variables[config_variable] = entries;
}

void AgentConfig::add_to_this_process() const {
  Variables own;
  add_to(own);
  setenv(config_variable, own.at(config_variable).c_str(), 1);
}

}  // namespace trainbench::inline schema
