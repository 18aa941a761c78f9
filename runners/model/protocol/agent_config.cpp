#include "runners/model/protocol/agent_config.hpp"

#include <array>
#include <cstdlib>
#include <sstream>

#include "runners/system/text/shell.hpp"

namespace trainbench::inline schema {
namespace {

constexpr const char* config_variable = "TRAINBENCH_AGENT";
constexpr char end_of_entry = '\x1e';

// The Python agent's Config has to use the same names.
constexpr auto settings = std::to_array<std::pair<const char*, AgentConfig::Value AgentConfig::*>>({
    {"script", &AgentConfig::script},
    {"step", &AgentConfig::step},
    {"step_name", &AgentConfig::step_name},
    {"timeout", &AgentConfig::timeout},
    {"explain_steps", &AgentConfig::explain_steps},
    {"explain_patience", &AgentConfig::explain_patience},
    {"unobserved", &AgentConfig::unobserved},
    {"samples_lines", &AgentConfig::samples_lines},
    {"levers", &AgentConfig::levers},
    {"head_root", &AgentConfig::head_root},
    {"base_root", &AgentConfig::base_root},
    {"bytecode_folder", &AgentConfig::bytecode_folder},
    {"imports_log", &AgentConfig::imports_log},
    {"uploads_log", &AgentConfig::uploads_log},
    {"coordinator", &AgentConfig::coordinator},
    {"supervisor", &AgentConfig::supervisor},
    {"node_agent", &AgentConfig::node_agent},
    {"remote", &AgentConfig::remote},
    {"allowed_writes", &AgentConfig::allowed_writes},
    {"substitutes", &AgentConfig::substitutes},
    {"suite", &AgentConfig::suite},
    {"case_name", &AgentConfig::case_name},
});
static_assert(sizeof(AgentConfig) == settings.size() * sizeof(AgentConfig::Value),
              "every field needs a row in the table");

void for_each_setting(auto& config, const auto& visit) {
  for (const auto& [name, field] : settings) visit(std::string(name) + '=', config.*field);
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
