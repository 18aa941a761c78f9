#include "runners/engine/targets/dependencies.hpp"

#include <algorithm>
#include <fstream>
#include <regex>

#include <boost/algorithm/string.hpp>

#include "runners/engine/adapters/subject.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/engine/checkout/local_files.hpp"
#include "runners/engine/checkout/requirement_changes.hpp"
#include "runners/engine/targets/build.hpp"
#include "runners/engine/targets/script_variables.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t most_cached_dependencies = 4;

// Returns the lease of a folder in the cache, which `fill` has completed now or in an earlier run.
std::shared_ptr<Descriptor> cached(const fs::path& entry, const std::function<void()>& fill) {
  std::shared_ptr<Descriptor> lease;
  {
    const auto cache_lock = lock_folder(entry.parent_path());
    lease = std::make_shared<Descriptor>(lock_folder(entry, Sharing::shared));
    fs::last_write_time(entry, fs::file_time_type::clock::now());
    evict_oldest(entry.parent_path(), most_cached_dependencies,
                 [](const fs::path&) { return false; });
  }
  const auto filling = lock_folder(entry / "lock");
  if (!fs::exists(entry / "complete")) {
    fill();
    write_atomically(entry / "complete", "");
  }
  return lease;
}

fs::path entry_for(const std::string& identity) {
  return resolved(cache_folder()) / "dependencies" / digest(identity);
}

// A job's requirements lie beside it or its script, or in a folder above.
std::set<fs::path> folders_of(const Command& command, const DependencySources& sources) {
  const auto& root = sources.root;
  auto files = files_named_by(command);
  files.push_back(fs::current_path() / "file");
  files.push_back((root / sources.folder / "file").lexically_normal());
  for (std::size_t i = 1; i < command.argv.size(); ++i) {
    if (command.argv[i - 1] != "-m") continue;
    const auto module = boost::replace_all_copy(command.argv[i], ".", "/");
    for (const auto* top : {"", "src"}) files.push_back(fs::current_path() / top / module / "file");
  }
  std::set<fs::path> folders{"."};
  for (auto file : files) {
    while (is_inside(file = file.parent_path(), root) && file != root)
      folders.insert(file.lexically_relative(root));
  }
  return folders;
}

bool starts_with_uv(const Command& command) {
  const auto words = without_variables(command.argv);
  return words.size() > 1 && is_named(words[0], "uv") && words[1] == "run";
}

// Returns nothing for a compiled program, which has no use for Python's packages.
std::string python_of(const Command& command) {
  if (starts_with_uv(command)) return fs::absolute(".venv/bin/python");
  if (const auto rest = after_python(command.argv); rest != command.argv.begin()) return rest[-1];
  if (is_named(without_variables(command.argv).front(), "(ba|da|z)?sh|make|just")) return "python3";
  std::array<char, 256> line{};
  std::ifstream(executable_of(command)).getline(line.data(), line.size());
  static const std::regex shebang(R"(#! *(/\S*python[\d.]*)?.*)");
  std::cmatch parts;
  if (!std::regex_match(line.data(), parts, shebang)) return {};
  return parts[1].matched ? parts.str(1) : "python3";
}

Dependencies install_beside(const Installer& installer, const PackageRequest& request) {
  if (request.lines.empty()) return {};
  const auto entry =
      entry_for(fmt::format("{} {} {}", installer.identity(), request.options, request.lines));
  const auto site = entry / "site-packages";
  Dependencies own{.lease = cached(entry, [&] {
                     fs::remove_all(site);
                     PackageRequest exact{.options = request.options};
                     for (const auto& [name, line] : installer.unmet(request))
                       exact.lines.insert(line);
                     if (!exact.lines.empty()) installer.install(exact, site);
                   })};
  own.may_be_at_fault = fs::exists(site);
  if (own.may_be_at_fault) own.packages = site;
  return own;
}

// Nothing records which version the base ran with if it gave a range, or did not list the package.
std::string note_on_shared(TextSet names, const Installer& installer, const fs::path& site) {
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(site, absent)) {
    const auto folder = entry.path().filename().string();  // The name is NAME-VERSION.dist-info.
    names.erase(normal_name(folder.substr(0, folder.find('-'))));
  }
  Argv shared;
  for (const auto& name : names) shared.push_back(name + ' ' + installer.version_of(name));
  if (shared.empty()) return {};
  return fmt::format(
      "Both sides have {}, whose requirement has changed, because the old one also allows that. To "
      "gate such a change, pin the version on both sides.",
      fmt::join(shared, ", "));
}

Dependencies install_what_differs(const Requirements& then, const Requirements& now,
                                  const std::string& python) {
  const auto names = differing_names(then, now);
  if (names.empty() || python.empty()) return {};
  Dependencies own;
  std::string files = "a requirement";
  try {
    const Installer installer(python, names);
    auto difference = difference_of(then, now, names, installer);
    files = fmt::format("{}", fmt::join(difference.files, " and "));
    auto all = difference.base;
    all.options.merge(difference.dropped.options);
    all.lines.merge(difference.dropped.lines);
    try {
      own = install_beside(installer, all);
    } catch (const InputError&) {
      // A change may remove a requirement because it is unused and can no longer be installed.
      if (all.lines == difference.base.lines) throw;
      own = install_beside(installer, difference.base);
      own.may_be_at_fault = true;
    }
    own.note = note_on_shared(difference.installed, installer, own.packages);
    for (const auto& [name, line] : installer.unmet(difference.head)) {
      if (!names.contains(name)) continue;
      own.doubt = fmt::format("{} now asks for {}, and this environment has {}; install it", files,
                              line, installer.version_of(name));
    }
  } catch (const InputError& error) {
    own.doubt =
        fmt::format("{} has changed, and the versions of both sides cannot be installed:\n{}",
                    files, error.what());
  }
  return own;
}

Dependencies make_environment(const std::string& line, const DependencySources& sources) {
  const auto entry = entry_for(sources.checkout.string() + fs::current_path().string() + line);
  Dependencies own{.environment = entry / "environment", .may_be_at_fault = true};
  try {
    own.lease = cached(entry, [&] {
      fs::remove_all(own.environment);
      Command make{.argv = {"sh", "-c", line},
                   .folder = sources.checkout / sources.folder,
                   .env = {{"TRAINBENCH_ENV", own.environment}}};
      run_build(make, sources.sandbox(), entry);
      if (!fs::is_directory(own.environment / "bin"))
        throw InputError("it made no environment in $TRAINBENCH_ENV");
    });
  } catch (const InputError& error) {
    return {.doubt = fmt::format("the command that makes the old side's environment failed:\n{}",
                                 error.what())};
  }
  return own;
}

// A conda environment may hold anything, so only the user's own command can recreate it.
fs::path changed_file_of_another_tool(const DependencySources& sources,
                                      const std::set<fs::path>& folders) {
  static const std::regex comment("(^|[ \t]+)#.*|\r");
  const auto entries = [](const fs::path& file) {
    TextSet lines;
    std::ifstream in(file);
    for (std::string line; std::getline(in, line);)
      lines.insert(std::regex_replace(line.substr(0, 2000), comment, ""));
    lines.erase("");
    return lines;
  };
  for (const auto& folder : folders) {
    for (const auto* name : {"environment.yml", "environment.yaml", "conda.yaml", "conda-lock.yml",
                             "pixi.lock", "Pipfile.lock"}) {
      auto file = (folder / name).lexically_normal();
      if (sources.files.changed.contains(file) && sources.files.modes.contains(file) &&
          entries(sources.root / file) != entries(sources.checkout / file))
        return file;
    }
  }
  return {};
}

}  // namespace

void Dependencies::give_to(Command& command) const {
  auto& variables = command.env;
  if (!packages.empty()) {
    put_on_python_path(command, packages);
    variables["PATH"] = fmt::format("{}/bin:{}", packages.string(), variable("PATH"));
    keep_on_python_path(command.argv, packages);
  }
  if (keeps_uv_from_syncing) variables["UV_NO_SYNC"] = "1";
  if (environment.empty()) return;
  variables["PATH"] = fmt::format("{}/bin:{}", environment.string(), variable("PATH"));
  variables["UV_PROJECT_ENVIRONMENT"] = environment;
  variables[fs::exists(environment / "conda-meta") ? "CONDA_PREFIX" : "VIRTUAL_ENV"] = environment;
  for (auto& word : command.argv) {
    const fs::path program = word;
    if (program.parent_path().filename() == "bin" &&
        is_environment(program.parent_path().parent_path()))
      word = environment / "bin" / program.filename();
  }
}

Dependencies base_dependencies(const Command& head, const DependencySources& sources) {
  if (sources.files.changed.empty()) return {};
  const auto folders = folders_of(head, sources);
  auto then = read_requirements(sources.checkout, folders, sources.root);
  auto now = read_requirements(sources.root, folders, sources.root);
  // A list that git does not hold is no part of the change.
  const auto is_untracked = [&](const auto& entry) {
    const auto& file = entry.second.file;
    return !sources.files.modes.contains(file) && !sources.files.changed.contains(file);
  };
  std::erase_if(then, is_untracked);
  std::erase_if(now, is_untracked);
  const auto other = changed_file_of_another_tool(sources, folders);

  // If the head's environment exists only inside a launch, where `uv run` makes it, there is
  // nothing to add packages to.
  const auto python = sources.python.empty() ? python_of(head) : sources.python;
  const auto line = sources.environment.empty() && starts_with_uv(head) && !fs::exists(python)
                        ? R"(UV_PROJECT_ENVIRONMENT="$TRAINBENCH_ENV" uv sync)"
                        : sources.environment;
  const auto is_named_by_it = [&](const fs::path& file) {
    return boost::contains(line, file.filename().native());
  };
  if (!line.empty()) {
    const bool differs = !other.empty() || !differing_names(then, now).empty() ||
                         std::ranges::any_of(sources.files.changed, is_named_by_it);
    return differs ? make_environment(line, sources) : Dependencies{};
  }
  auto own = install_what_differs(then, now, python);
  // `uv run` would bring the shared environment into line with the old lock file.
  own.keeps_uv_from_syncing = starts_with_uv(head) && fs::exists(python);
  if (!other.empty()) {
    own.doubt = fmt::format(
        "{} has changed, and both sides run in the new environment; give --environment a command "
        "that makes the old one",
        other.string());
  }
  return own;
}

}  // namespace trainbench::inline engine
