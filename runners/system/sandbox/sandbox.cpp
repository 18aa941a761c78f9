#include "runners/system/sandbox/sandbox.hpp"

#include <algorithm>
#include <fstream>

#include "runners/system/process/process.hpp"
#include "runners/system/sandbox/backends.hpp"
#include "runners/system/sandbox/caches.hpp"
#include "runners/system/sandbox/store.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

// Returns why this backend does not work here, or an empty string if it does. Some container
// runtimes accept the calls and ignore them, so only the effect on a real file counts.
std::string fault_of(Sandbox sandbox) {
  sandbox.writable.clear();
  fs::create_directories(cache_folder());
  const ScratchFolder folder(cache_folder());
  const auto file = folder.path() / "probe";
  write_atomically(file, "before\n");
  const auto finished = run_to_end(
      {.argv = {"/bin/sh", "-c", R"(echo after >probe && read -r x <probe && echo "$x")"},
       .folder = folder.path(),
       .container = [&](const Command&) { return sandbox.container({}); }});
  if (read_file(file) != "before\n") return "a write went through";
  if (finished.ok && finished.lines == std::vector<std::string>{"after"}) return {};
  return finished.errors.empty() ? "the system forbids it"
                                 : finished.errors.substr(finished.errors.rfind('\n') + 1);
}

// Creating a missing path would be a guess between a file and a folder, and would fool a script
// that prepares its data only if the folder is missing.
void check_can_be_mounted(const fs::path& allowed) {
  if (fs::exists(allowed)) return;
  throw InputError(
      "files are protected by an overlay here, where --allow-writes takes a path that exists; got "
      "'{}'. Create it, or name the folder that will hold it",
      allowed.string());
}

std::vector<std::pair<std::string, Sandbox::Backend>> backends_to_try() {
  std::vector<std::pair<std::string, Sandbox::Backend>> backends{
      {"redirect", Sandbox::Backend::redirect}, {"overlay", Sandbox::Backend::overlay}};
  const auto chosen = variable("TRAINBENCH_PROTECTION");
  std::erase_if(backends,
                [&](const auto& backend) { return !chosen.empty() && backend.first != chosen; });
  if (backends.empty())
    throw InputError("TRAINBENCH_PROTECTION is redirect or overlay; got '{}'", chosen);
  return backends;
}

// gVisor's made-up kernel has always given this date, and only newer ones give their name too.
bool is_gvisor() {
  std::string version;
  std::getline(std::ifstream("/proc/version"), version);
  return version.find("gvisor") != std::string::npos ||
         version.ends_with("#1 SMP Sun Jan 10 15:06:54 PST 2016");
}

// Without the library a launch would still work, but its slow reads would pass for the job's own.
fs::path preload_of(const fs::path& programs) {
  const auto installed = (programs / "../lib/trainbench").lexically_normal();
  for (const auto& folder : {programs, installed}) {
    if (fs::exists(folder / preload_name)) return folder / preload_name;
  }
  throw InputError(
      "bench needs {} to protect files, and it is in neither {} nor {}; copy it along with bench, "
      "or install bench again",
      preload_name, programs.string(), installed.string());
}

Sandbox::Backend first_backend_that_works(Sandbox sandbox) {
  std::vector<std::string> faults;
  for (const auto& [name, backend] : backends_to_try()) {
    sandbox.backend = backend;
    std::string fault;
    try {
      fault = fault_of(sandbox);
    } catch (const std::runtime_error& error) {
      fault = error.what();
    }
    if (fault.empty()) return backend;
    faults.push_back(fmt::format("{}: {}", name, fault));
  }
  if (is_gvisor()) {
    throw InputError(
        "a script or a build must not change your files, and they cannot be protected under "
        "gVisor, which this machine runs ({}). Give --allow-writes with no path to let it write, "
        "and point it at a scratch folder",
        fmt::join(faults, "; "));
  }
  throw InputError(
      "a script or a build must not change your files, and they cannot be protected here ({}). "
      "Permit ptrace or user namespaces, or give --allow-writes to let it write",
      fmt::join(faults, "; "));
}

}  // namespace

std::unique_ptr<Container> Sandbox::container(const Command& command) const {
  const auto& caches = Caches::of(command);
  return backend == Backend::redirect ? redirecting_container(*this, caches)
                                      : overlay_container(*this, caches);
}

void Sandbox::enclose(Command& command) const {
  command.container = [sandbox = *this](const Command& started) {
    return sandbox.container(started);
  };
}

Sandbox choose_sandbox(const std::vector<fs::path>& allowed, const fs::path& programs) {
  Sandbox sandbox{.writable = {resolved(bytecode_folder())}, .preload = preload_of(programs)};
  for (const auto& path : allowed) sandbox.writable.push_back(resolved(path));
  static const auto backend = first_backend_that_works(sandbox);
  sandbox.backend = backend;
  if (backend == Sandbox::Backend::overlay) std::ranges::for_each(allowed, check_can_be_mounted);
  return sandbox;
}

fs::path bytecode_folder() { return fs::absolute(cache_folder() / "bytecode"); }

bool belongs_to_sandbox(const fs::path& file) {
  return file.filename() == preload_name || file.native().find(Store::prefix) != std::string::npos;
}

}  // namespace trainbench::inline sys
