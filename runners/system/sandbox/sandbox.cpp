#include "runners/system/sandbox/sandbox.hpp"

#include <algorithm>
#include <map>

#include "runners/system/process/process.hpp"
#include "runners/system/sandbox/backends.hpp"
#include "runners/system/sandbox/caches.hpp"
#include "runners/system/sandbox/store.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

constexpr const char* preload_name = "bench-preload.so";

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
       .container = [&] { return sandbox.container(); }});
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
  throw InputError(
      "a script or a build must not change your files, and they cannot be protected here ({}). "
      "Permit ptrace or user namespaces, or give --allow-writes to let it write",
      fmt::join(faults, "; "));
}

}  // namespace

std::unique_ptr<Container> Sandbox::container() const {
  Caches::named();  // The supervisor inherits the compiled patterns.
  return backend == Backend::redirect ? redirecting_container(*this) : overlay_container(*this);
}

Sandbox choose_sandbox(const std::vector<fs::path>& allowed, const fs::path& programs) {
  Sandbox sandbox{.writable = {resolved(bytecode_folder())}, .preload = programs / preload_name};
  if (!fs::exists(sandbox.preload)) sandbox.preload = programs / "../lib/trainbench" / preload_name;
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
