#include "runners/engine/targets/any_program.hpp"

#include <algorithm>
#include <regex>

#include "runners/engine/adapters/subject.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/engine/targets/script_variables.hpp"
#include "runners/model/protocol/agent_config.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

class AnyProgram : public Target {
 public:
  AnyProgram(ScriptLine line, ScriptOptions options, std::string suite, std::string name)
      : Target(current_repository()),
        line_(std::move(line)),
        options_(std::move(options)),
        suite_(std::move(suite)),
        name_(std::move(name)) {}

  [[nodiscard]] bool takes_a_device() const override { return false; }

  void narrow(Selection& selection) const override {
    selection.suites = {suite_};
    selection.axes.clear();
    if (name_.empty()) return;
    selection.filter = [own = suite_ + "/" + name_, wanted = selection.filter](auto& id) {
      return id == own && wanted(id);
    };
  }

  [[nodiscard]] Argv selecting(const CaseKey& key) const override {
    auto words = line_.selecting;
    const auto literal =
        std::regex_replace(key.axes.at("case"), std::regex(R"([.^$|()[\]{}*+?\\])"), R"(\$&)");
    if (name_.empty()) words.insert(words.end(), {"--filter", "/" + literal + "$"});
    return words;
  }

  [[nodiscard]] std::string announcement() const override {
    return "The command will be run many times. " + options_.fate_of_writes();
  }

  // Nothing tells which other files a whole process runs, so a copy of one proves nothing.
  [[nodiscard]] Side open_kept(const Origin& origin, const Side& head) const override {
    if (!name_.empty()) throw InputError("a whole process replays only from its commit");
    return Target::open_kept(origin, head);
  }

 private:
  [[nodiscard]] Command command() const override { return {.argv = line_.argv}; }

  // The adapter sandboxes each run. The substitutes go in a file, as a variable may be too small.
  [[nodiscard]] BaseCode base_code(const std::string& commit) const override {
    auto base = prepare_base_code({.repository = repository().value(),
                                   .commit = commit,
                                   .head = command(),
                                   .options = options_.base,
                                   .filling = line_.filling});
    std::string list;
    for (const auto& [name, contents] : base.substitutes)
      list += name.native() + '\0' + contents.native() + '\0';
    const auto file = base.tree.checkout.parent_path() / (".substitutes-" + digest(list));
    write_atomically(file, list);
    AgentConfig{.substitutes = file}.add_to(base.command.env);
    return base;
  }

  [[nodiscard]] bool may_share(const fs::path& file) const override {
    return is_local_module(file, repository().value().root);
  }

  [[nodiscard]] Side open(Command command, const Setup& setup, Seconds timeout) const override {
    const auto title = command_text(with_values_hashed(command.argv));
    options_.set_variables(command);
    AgentConfig{.suite = suite_, .case_name = name_}.add_to(command.env);
    command.argv.insert(command.argv.begin(), {programs_folder() / "bench", "--as-adapter"});
    return probe({.command = std::move(command),
                  .setup = setup,
                  .timeout = timeout,
                  .traits = {.title = title,
                             .noun = "the command",
                             .launch_failure = "cannot be measured",
                             .before_handshake = "while it listed its benchmarks",
                             .after_handshake = "in one run",
                             .is_benchs_own = true}});
  }

  [[nodiscard]] Side open_and_keep(const Setup& setup, Seconds timeout) const override {
    auto side = open(command(), setup, timeout);
    if (const auto kept =
            name_.empty() ? keep_worker(command(), side.handshake.program) : std::nullopt) {
      side.origin.worker_cache_key = kept->name;
      side.lease = kept->lease;
    }
    return side;
  }

  [[nodiscard]] bool lacks_a_build() const override { return options_.base.build.empty(); }

  ScriptLine line_;
  ScriptOptions options_;
  std::string suite_;
  std::string name_;  // It is empty for a Google Benchmark program.
};

}  // namespace

std::unique_ptr<Target> any_program(const ScriptLine& line, const ScriptLine& own,
                                    ScriptOptions options) {
  if (executable_of({.argv = line.argv}).empty()) {
    throw InputError("'{}' is no executable file here or on PATH; build it, or give its path",
                     without_variables(line.argv).front());
  }
  const bool benchmarks = is_gbench_program({.argv = own.argv});
  if (benchmarks != is_gbench_program({.argv = line.argv})) {
    throw InputError(
        "one of --command and --against-command is a Google Benchmark program; both must be, or "
        "neither");
  }
  auto name = own.called.id().substr(ScriptCase{}.id().size());
  if (!benchmarks) return std::make_unique<AnyProgram>(line, std::move(options), "command", name);
  const bool named = std::ranges::count(own.selecting, "--name") > 0;
  const auto suite = plain_name(named ? name : executable_of({.argv = own.argv}).stem().string());
  return std::make_unique<AnyProgram>(line, std::move(options), suite, "");
}

}  // namespace trainbench::inline engine
