// Measures an unmodified training script. The hook in runners/python makes its process a worker.
#pragma once

#include "runners/engine/targets/job_at_commit.hpp"
#include "runners/engine/targets/script_case.hpp"
#include "runners/engine/targets/target.hpp"
#include "runners/model/protocol/agent_config.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

struct ScriptLine {
  Argv argv;
  ScriptCase called;
  std::string former_id;        // A stored baseline may use this id, which omits leading variables.
  std::string id_with_secrets;  // A stored baseline may have the case under this id too.
  Argv selecting;               // These arguments of `bench run` give this line.
  Settings filling;             // The case has these values on its axes.
};

struct ScriptOptions {
  BuildOptions base;
  int threads = 0;                 // With 0, the script chooses.
  std::optional<Sandbox> sandbox;  // Without one, the script may write anywhere.
  Argv allowed_writes;             // Node agents build their own sandboxes from these.
  std::string step;                // If it is empty, the agent detects the step.
  bool allow_uploads = false;

  // Sets the environment variables that scripts and commands share.
  void set_variables(Command& command) const;
  [[nodiscard]] std::string fate_of_writes() const;
};

// Throws InputError for a command that the hook cannot get into. `what` names the option.
void check_can_be_hooked(const Argv& words, std::string_view what);

// Throws InputError for a value that --step does not accept.
void check_step(const std::string& step);

// Passes the detected step on to later launches, so that they need not detect it again.
void pin_step(Program& program, const Handshake& handshake);

class Script : public Target {
 public:
  Script(ScriptLine line, ScriptOptions options);

  [[nodiscard]] std::string id() const { return line_.called.id(); }
  [[nodiscard]] Program program(const Setup& setup, Seconds timeout) const;
  // Opens the script as it is on disk now, with this added to its agent's configuration. The
  // allocator keeps the settings that the user runs it with.
  [[nodiscard]] Side open_with(const AgentConfig& config, const Setup& setup,
                               Seconds timeout) const;

  [[nodiscard]] Side open_kept(const Origin& origin, const Side& head) const override;
  [[nodiscard]] bool takes_a_device() const override { return false; }
  // Selects only this script's case, so that other scripts in the baseline do not count as lost.
  void narrow(Selection& selection) const override;
  [[nodiscard]] Argv selecting(const CaseKey& key) const override;
  [[nodiscard]] std::optional<std::string> migrated_id(const std::string& id,
                                                       const Origin& origin) const override;
  [[nodiscard]] std::string announcement() const override;
  [[nodiscard]] std::string fate_of_writes() const { return options_.fate_of_writes(); }

 private:
  [[nodiscard]] Command command() const override;
  [[nodiscard]] bool may_share(const std::filesystem::path& file) const override;
  [[nodiscard]] bool lacks_a_build() const override { return options_.base.build.empty(); }
  [[nodiscard]] BaseCode base_code(const std::string& commit) const override;
  [[nodiscard]] bool is_a_crash(const std::string& failure) const override;
  [[nodiscard]] Side open(Command command, const Setup& setup, Seconds timeout) const override;
  [[nodiscard]] Side open_and_keep(const Setup& setup, Seconds timeout) const override;
  [[nodiscard]] Side completed(Side side) const;
  [[nodiscard]] Program hooked(Command command, const Setup& setup, Seconds timeout) const;

  ScriptLine line_;
  ScriptOptions options_;
};

}  // namespace trainbench::inline engine
