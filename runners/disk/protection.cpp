#include "runners/disk/protection.hpp"

#include <algorithm>
#include <map>

#include "runners/disk/caches.hpp"
#include "runners/disk/store.hpp"
#include "runners/disk/ways.hpp"
#include "runners/process/process.hpp"
#include "runners/text/error.hpp"
#include "runners/text/shell.hpp"

namespace trainbench {
namespace fs = std::filesystem;
namespace {

constexpr const char* shortcut_name = "bench-shortcut.so";

// Why this way does not work here, or nothing if it does. Some sandboxes accept the calls and
// ignore them, so only the effect on a real file counts.
std::string fault_of(Protection protection) {
  protection.writable.clear();
  fs::create_directories(cache_folder());
  const ScratchFolder folder(cache_folder());
  const auto file = folder.path() / "probe";
  write_atomically(file, "before\n");
  const auto finished = run_to_end(
      {.words = {"/bin/sh", "-c", R"(echo after >probe && read -r x <probe && echo "$x")"},
       .folder = folder.path(),
       .enclosure = [&] { return protection.enclosure(); }});
  if (read_file(file) != "before\n") return "a write went through";
  if (finished.ok && finished.lines == std::vector<std::string>{"after"}) return {};
  return finished.errors.empty() ? "the system forbids it"
                                 : finished.errors.substr(finished.errors.rfind('\n') + 1);
}

// Making it here would be a guess between a file and a folder, and would fool a script that
// prepares its data only if the folder is missing.
void check_can_be_mounted(const fs::path& allowed) {
  if (fs::exists(allowed)) return;
  throw InputError(
      "files are protected by an overlay here, where --allow-writes takes a path that exists; got "
      "'{}'. Create it, or name the folder that will hold it",
      allowed.string());
}

std::vector<std::pair<std::string, Protection::Way>> ways_to_try() {
  std::vector<std::pair<std::string, Protection::Way>> ways{{"redirect", Protection::Way::redirect},
                                                            {"overlay", Protection::Way::overlay}};
  const auto chosen = variable("TRAINBENCH_PROTECTION");
  std::erase_if(ways, [&](const auto& way) { return !chosen.empty() && way.first != chosen; });
  if (ways.empty())
    throw InputError("TRAINBENCH_PROTECTION is redirect or overlay; got '{}'", chosen);
  return ways;
}

Protection::Way first_way_that_works(Protection protection) {
  std::vector<std::string> faults;
  for (const auto& [name, way] : ways_to_try()) {
    protection.way = way;
    std::string fault;
    try {
      fault = fault_of(protection);
    } catch (const std::runtime_error& error) {
      fault = error.what();
    }
    if (fault.empty()) return way;
    faults.push_back(fmt::format("{}: {}", name, fault));
  }
  throw InputError(
      "a script or a build must not change your files, and they cannot be protected here ({}). "
      "Permit ptrace or user namespaces, or give --allow-writes to let it write",
      fmt::join(faults, "; "));
}

}  // namespace

std::unique_ptr<Enclosure> Protection::enclosure() const {
  Caches::named();  // The keeper inherits the compiled patterns.
  return way == Way::redirect ? redirecting_enclosure(*this) : overlay_enclosure(*this);
}

Protection choose_protection(const std::vector<fs::path>& allowed, const fs::path& programs) {
  Protection protection{.writable = {resolved(bytecode_folder())},
                        .shortcut = programs / shortcut_name};
  if (!fs::exists(protection.shortcut))
    protection.shortcut = programs / "../lib/trainbench" / shortcut_name;
  for (const auto& path : allowed) protection.writable.push_back(resolved(path));
  static const auto way = first_way_that_works(protection);
  protection.way = way;
  if (way == Protection::Way::overlay) std::ranges::for_each(allowed, check_can_be_mounted);
  return protection;
}

fs::path bytecode_folder() { return fs::absolute(cache_folder() / "bytecode"); }

bool belongs_to_protection(const fs::path& file) {
  return file.filename() == shortcut_name ||
         file.native().find(fmt::format("/{}", Store::prefix)) != std::string::npos;
}

}  // namespace trainbench
