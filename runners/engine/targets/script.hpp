// An unmodified training script. The hook in runners/python makes its process a worker.
#pragma once

#include "runners/engine/targets/job_at_commit.hpp"
#include "runners/engine/targets/script_case.hpp"
#include "runners/engine/targets/target.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {

struct ScriptLine {
  Words words;
  ScriptCase called;
  std::string former_id;        // from when ids left out leading variables; empty if it had none
  std::string id_with_secrets;  // A stored baseline may have the case under this id too.
  Words selecting;              // the arguments of `bench run` that give this line
  Settings filling;             // its value on each axis
};

struct ScriptOptions {
  BuildOptions old;
  int threads = 0;                 // 0 leaves the script its own choice
  std::optional<Sandbox> sandbox;  // nothing lets it write wherever it likes
  Words allowed_writes;  // as the user gave them, for the parts of a job on other machines
  std::string step;      // empty to find it out
  bool allow_uploads = false;

  // Sets what a script and a command are both told through their environment.
  void set_variables(Command& command) const;
  [[nodiscard]] std::string fate_of_writes() const;
};

// Throws InputError for a command that the hook cannot get into. `what` names the option.
void check_can_be_hooked(const Words& words, std::string_view what);

// Throws InputError for what --step does not take.
void check_step(const std::string& step);

// Later launches then need not find out again what a step is.
void pin_step(Program& program, const Handshake& handshake);

class Script : public Target {
 public:
  Script(ScriptLine line, ScriptOptions options);

  [[nodiscard]] std::string id() const { return line_.called.id(); }
  [[nodiscard]] Program program(const Setup& setup, Seconds timeout) const;
  // As it is on disk now, with these added to its environment, and with the allocator's settings
  // that its user runs it with.
  [[nodiscard]] Side open_with(const Settings& variables, const Setup& setup,
                               Seconds timeout) const;

  [[nodiscard]] Side open_kept(const Origin& origin, const Side& today) const override;
  [[nodiscard]] bool takes_a_device() const override { return false; }
  // Just this script's case, so that other scripts in the same baseline are not missed.
  void narrow(Selection& selection) const override;
  [[nodiscard]] Words selecting(const CaseKey& key) const override;
  [[nodiscard]] std::optional<std::string> migrated_id(const std::string& id,
                                                       const Origin& origin) const override;
  [[nodiscard]] std::string announcement() const override;
  [[nodiscard]] std::string fate_of_writes() const { return options_.fate_of_writes(); }

 private:
  [[nodiscard]] Command command() const override;
  [[nodiscard]] bool may_share(const std::filesystem::path& file) const override;
  [[nodiscard]] bool lacks_a_build() const override { return options_.old.build.empty(); }
  [[nodiscard]] OldCode old_code(const std::string& commit) const override;
  [[nodiscard]] bool is_a_crash(const std::string& failure) const override;
  [[nodiscard]] Side open(Command command, const Setup& setup, Seconds timeout) const override;
  [[nodiscard]] Side open_and_keep(const Setup& setup, Seconds timeout) const override;
  [[nodiscard]] Side completed(Side side) const;
  [[nodiscard]] Program hooked(Command command, const Setup& setup, Seconds timeout) const;

  ScriptLine line_;
  ScriptOptions options_;
};

}  // namespace trainbench::inline engine
