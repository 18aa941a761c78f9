#include "runners/engine/checkout/installer.hpp"

#include <regex>

#include <boost/algorithm/string.hpp>

#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/checkout/requirements.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// This script prints Python's version and then one package a line. A package's first line counts.
constexpr const char* list_packages = R"(
import sys
del sys.path[0]
from importlib import metadata, util
print(sys.version.split()[0], sys.prefix)
for package in metadata.distributions():
    print(package.metadata["Name"], package.version)
for name in sys.argv[1:]:
    if util.find_spec(name.replace("-", "_")):
        print(name, "unknown")
)";

bool has_uv() {
  static const bool found = run_to_end({.argv = {"uv", "--version"}}).ok;
  return found;
}

// Parses the output of `pip install --report`.
std::map<std::string, std::string> installs_in(const std::string& report) {
  std::map<std::string, std::string> lines;
  for (const auto& item : parse_json(report).value("install", JsonIn::array())) {
    const std::string name = item.at("metadata").at("name");
    const auto& source = item.at("download_info");
    auto& line = lines[normal_name(name)];
    line = fmt::format("{}=={}", name, item.at("metadata").value("version", ""));
    if (!item.value("is_direct", false)) continue;
    const auto vcs = source.value("vcs_info", JsonIn::object());
    line = vcs.empty() ? fmt::format("{} @ {}", name, source.value("url", ""))
                       : fmt::format("{} @ {}+{}@{}", name, vcs.value("vcs", ""),
                                     source.value("url", ""), vcs.value("commit_id", ""));
  }
  return lines;
}

}  // namespace

Installer::Installer(std::string python, const std::set<std::string>& names)
    : python_(std::move(python)) {
  Command probe{.argv = {python_, "-B", "-c", list_packages}};
  probe.argv.insert(probe.argv.end(), names.begin(), names.end());
  const auto listed = run_to_end(probe);
  if (!listed.ok) throw InputError("{} cannot list its packages: {}", python_, listed.errors);
  for (const auto& line : listed.lines) {
    const auto space = line.find(' ');
    versions_.emplace(normal_name(line.substr(0, space)), line.substr(space + 1));
  }
  identity_ = digest(fmt::format("{}", versions_));
  // The environment's own pip comes first, since it knows the user's indexes. It can say what it
  // would install from version 22.2 on.
  if (std::strtod(version_of("pip").c_str(), nullptr) >= 22.2) {
    command_ = {python_, "-m", "pip", "install"};
  } else if (has_uv()) {
    command_ = {"uv", "pip", "install", "--python", python_, "--color", "never"};
  } else {
    command_ = {report_python(), "-m", "pip", "--python", python_, "install"};
  }
}

std::string Installer::version_of(const std::string& name) const {
  const auto found = versions_.find(name);
  return found == versions_.end() ? "" : found->second;
}

std::vector<std::string> Installer::run(const PackageRequest& request,
                                        const std::vector<std::string>& options) const {
  const ScratchFolder scratch;
  const auto file = scratch.path() / "requirements.txt";
  write_atomically(file, fmt::format("{}\n{}\n", fmt::join(request.options, "\n"),
                                     fmt::join(request.lines, "\n")));
  Command install{.argv = {"sh", "-c", R"(exec "$@" 2>&1)", "sh"},
                  .env = {{"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
                          {"PIP_NO_INPUT", "1"},
                          {"PIP_USER", "0"},
                          {"PIP_REQUIRE_VIRTUALENV", "0"},
                          {"PYTHONDONTWRITEBYTECODE", "1"},
                          // These two only let a dry run look at a system's Python.
                          {"PIP_BREAK_SYSTEM_PACKAGES", "1"},
                          {"UV_BREAK_SYSTEM_PACKAGES", "1"}}};
  for (const auto& words : {command_, options, {"-r", file}})
    install.argv.insert(install.argv.end(), words.begin(), words.end());
  auto [ok, lines, errors] = run_to_end(install);
  if (ok) return lines;
  constexpr std::ptrdiff_t shown = 6;
  lines.erase(lines.begin(), lines.end() - std::min(shown, std::ssize(lines)));
  throw InputError("{}", fmt::join(lines, "\n"));
}

std::map<std::string, std::string> Installer::unmet(const PackageRequest& request) const {
  if (request.lines.empty()) return {};
  if (command_.front() != "uv") {
    const ScratchFolder scratch;
    const auto report = scratch.path() / "report.json";
    std::ignore = run(request, {"--quiet", "--dry-run", "--report", report});
    return installs_in(read_file(report));
  }
  static const std::regex added(R"( \+ (([\w.-]+)(==\S+| @ \S+)).*)");
  std::map<std::string, std::string> lines;
  for (const auto& line : run(request, {"--dry-run"})) {
    if (std::smatch parts; std::regex_match(line, parts, added))
      lines[normal_name(parts[2])] = parts[1];
  }
  return lines;
}

void Installer::install(const PackageRequest& request, const fs::path& target) const {
  std::ignore = run(request, {"--quiet", "--no-deps", "--target", target});
}

}  // namespace trainbench::inline engine
