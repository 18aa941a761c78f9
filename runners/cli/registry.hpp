// Each command of `bench` has a file of its own, which declares its options and runs it.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "runners/cli/flags.hpp"

namespace trainbench::inline cli {

struct Registry {
  CLI::App& app;
  std::vector<std::string> arguments;  // A record keeps these, so that its run can be resumed.
  std::map<CLI::App*, std::function<int()>> actions;  // Each returns the exit status.

  // Returns the new command, and the options that parsing is to fill in for `run`.
  template <typename Options>
  std::pair<CLI::App&, Options&> add(const char* name, const char* help,
                                     std::type_identity_t<std::function<int(Options&)>> run) {
    const auto options = std::make_shared<Options>();
    auto* command = app.add_subcommand(name, help);
    actions[command] = [options, run = std::move(run)] { return run(*options); };
    return {*command, *options};
  }
};

void register_init(Registry& registry);
void register_run(Registry& registry);
void register_list(Registry& registry);
void register_baseline(Registry& registry);
void register_accept(Registry& registry);
void register_explain(Registry& registry);
void register_bisect(Registry& registry);
void register_tune(Registry& registry);
void register_nightly(Registry& registry);
void register_calibrate(Registry& registry);
void register_compare(Registry& registry);
void register_history(Registry& registry);
void register_report(Registry& registry);
void register_export(Registry& registry);
void register_merge(Registry& registry);
void register_doctor(Registry& registry);
void register_completion(Registry& registry);

}  // namespace trainbench::inline cli
