#include "runners/model/protocol/agent_config.hpp"

#include <cstdlib>
#include <sstream>

#include "runners/system/text/shell.hpp"

namespace trainbench::inline schema {
namespace {

constexpr const char* config_variable = "TRAINBENCH_AGENT";
constexpr char end_of_entry = '\x1e';

void for_each_setting(auto& config, const auto& field) {
  field("script=", config.script);
  field("step=", config.step);
  field("step_name=", config.step_name);
  field("timeout=", config.timeout);
  field("explain_steps=", config.explain_steps);
  field("explain_patience=", config.explain_patience);
  field("levers=", config.levers);
  field("head_root=", config.head_root);
  field("base_root=", config.base_root);
  field("bytecode_folder=", config.bytecode_folder);
  field("imports_log=", config.imports_log);
  field("uploads_log=", config.uploads_log);
  field("coordinator=", config.coordinator);
  field("supervisor=", config.supervisor);
  field("node_agent=", config.node_agent);
  field("remote=", config.remote);
  field("allowed_writes=", config.allowed_writes);
  field("substitutes=", config.substitutes);
  field("suite=", config.suite);
  field("case_name=", config.case_name);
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
  for_each_setting(*this, [&](const char* name, const Value& value) {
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
