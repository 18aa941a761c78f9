// Declares the flags that several commands share.
#pragma once

#include <CLI/CLI.hpp>

#include "runners/cli/commands.hpp"

namespace trainbench::inline cli {

// Adds an option whose value has a short name in the help.
template <typename T>
CLI::Option* option(CLI::App& app, const char* name, const char* value_name, T& value,
                    const char* help) {
  auto* added = app.add_option(name, value, help)->type_name(value_name);
  if constexpr (std::is_same_v<T, std::vector<std::string>>) added->take_all();
  if constexpr (std::is_same_v<T, std::string>) added->capture_default_str();
  return added;
}

CLI::Option* option(CLI::App& app, const char* name, const char* value_name,
                    std::optional<std::string>& value, const char* help);

void add_worker_options(CLI::App& app, WorkerOptions& o);
void add_select_options(CLI::App& app, SelectOptions& o);
void add_build_options(CLI::App& app, WorkerOptions& o);
void add_script_options(CLI::App& app, WorkerOptions& o);
void add_command_option(CLI::App& app, WorkerOptions& o);
void add_baselines_option(CLI::App& app, std::string& folder);
void exclude_suites_beside_a_script(CLI::App& app);
void add_job_option(CLI::App& app, std::vector<std::string>& jobs);
void add_run_options(CLI::App& app, RunOptions& o);
void add_nightly_options(CLI::App& app, NightlyOptions& o);

}  // namespace trainbench::inline cli
