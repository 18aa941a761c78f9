#include "runners/engine/adapters/adapter.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <regex>
#include <set>

#include "runners/engine/adapters/subject.hpp"
#include "runners/model/protocol/agent_config.hpp"
#include "runners/system/process/process.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// Prefers a script to its interpreter. With neither in the project, the folder marks the version.
fs::path program_of(const Command& command) {
  auto executable = executable_of(command);
  if (is_inside(executable, fs::current_path()) || is_gbench_program(command)) return executable;
  for (const auto& file : files_named_by(command)) {
    if (is_inside(file, fs::current_path())) return file;
  }
  return fs::current_path();
}

std::vector<std::string> libraries_of(const fs::path& executable) {
  std::vector<std::string> files{executable};
  const std::regex found(R"(=> (/.*) \(0x)");
  for (const auto& line : run_to_end({.argv = {"ldd", executable}}).lines) {
    if (std::smatch path; std::regex_search(line, path, found))
      files.push_back(fs::weakly_canonical(path.str(1)));
  }
  return files;
}

Handshake handshake_for(const Adapted& adapted, Subject& subject, const Setup& setup) {
  const bool whole = !adapted.name.empty();
  SuiteSpec suite{
      .name = adapted.suite,
      .question = whole ? "How long does one run take?" : "How long does one iteration take?",
      .axes = {{.name = "case", .choices = subject.cases(), .verbatim = true}}};
  if (!whole) suite.sampling = Sampling::fastest;
  for (const auto* scale : {"smoke", "quick", "nightly", "full"})
    suite.scales[scale].effort = scale;
  return {.environment = {.device = "cpu", .worker = "command", .threads = setup.threads},
          .program = program_of(adapted.command),
          .files = libraries_of(executable_of(adapted.command)),
          .suites = {suite}};
}

// Runs the command untimed and lists its Python imports, to catch old code that borrows the head's.
Reply trial_run(const Adapted& adapted) {
  const Descriptor memory(memfd_create("imports", MFD_CLOEXEC));
  const auto imports = fmt::format("/proc/{}/fd/{}", getpid(), memory.get());
  auto watched = adapted.with_hook();
  AgentConfig{.imports_log = imports}.add_to(watched.env);
  timed_run(watched);
  Reply reply;
  std::ifstream lines(imports);
  for (std::string line; std::getline(lines, line);)
    reply.loaded.push_back(fs::weakly_canonical(line));
  return reply;
}

Reply answer(const Adapted& adapted, Subject& subject, const Request& request) {
  if (request.op == Op::open)
    return {.handshake = handshake_for(adapted, subject, request.setup.value())};
  const auto& name = request.key.value().axes.at("case");
  if (request.op == Op::sample) return subject.sample(name, request.steps);
  // A base is not timed if the head's skips the case, and still has to say whether it does too.
  static std::set<std::string> tried;
  if (request.op != Op::prepare && (request.op != Op::profile || tried.contains(name))) return {};
  tried.insert(name);
  auto reply = subject.prepare(name);
  // The first launch also warms the system's caches for all the others.
  if (!adapted.name.empty() && variable(seed_variable) == "0")
    reply.loaded = trial_run(adapted).loaded;
  return reply;
}

}  // namespace

Command Adapted::with_hook() const {
  auto hooked = command;
  if (hooked.env.contains("PYTHONPATH")) return hooked;
  put_on_python_path(hooked, hook);
  keep_on_python_path(hooked.argv, hook);
  return hooked;
}

void serve_adapted(const Adapted& adapted) {
  unsetenv(protocol_variable);
  for (const int end : {request_descriptor, reply_descriptor}) fcntl(end, F_SETFD, FD_CLOEXEC);
  const auto subject = adapted.name.empty() ? gbench_program(adapted.command)
                                            : whole_process(adapted.command, adapted.name);
  std::string line;
  for (char c = 0; read(request_descriptor, &c, 1) == 1;) {
    line += c;
    if (c != '\n') continue;
    Reply reply;
    try {
      reply = answer(adapted, *subject, decode_request(std::exchange(line, {})));
    } catch (const InputError& error) {
      reply = {.status = Status::error, .message = error.what()};
    }
    write_all(reply_descriptor, encode(reply));
  }
}

}  // namespace trainbench::inline engine
