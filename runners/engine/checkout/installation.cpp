#include "runners/engine/checkout/installation.hpp"

#include <cstdlib>

#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;

fs::path programs_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

namespace {

fs::path installed_sources() { return programs_folder().parent_path() / "share" / "trainbench"; }

}  // namespace

bool is_installed_copy() { return fs::exists(installed_sources()); }

fs::path sources_folder() {
  return is_installed_copy() ? installed_sources() : TRAINBENCH_SOURCE_DIR;
}

std::string report_python() {
  if (const char* chosen = std::getenv("TRAINBENCH_PYTHON")) return chosen;
  if (const auto beside = programs_folder() / "python3"; fs::exists(beside)) return beside;
  return fs::exists(TRAINBENCH_PYTHON) ? TRAINBENCH_PYTHON : "python3";
}

fs::path python_api_folder() { return sources_folder() / "runners" / "python"; }

void offer_python_api() {
  const auto rest = variable("PYTHONPATH");
  if (rest.starts_with(python_api_folder().native())) return;
  setenv("PYTHONPATH", (python_api_folder().string() + (rest.empty() ? "" : ":" + rest)).c_str(),
         1);
}

}  // namespace trainbench::inline engine
