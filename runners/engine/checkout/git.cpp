#include "runners/engine/checkout/git.hpp"

#include <cstdlib>
#include <regex>

#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;

void forget_hook_variables() {
  // These are the variables of `git rev-parse --local-env-vars` that name a repository or a part of
  // one. The ones that carry configuration stay, because CI sets safe.directory through them.
  for (const char* name :
       {"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR", "GIT_CONFIG", "GIT_DIR",
        "GIT_GRAFT_FILE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NAMESPACE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX", "GIT_QUARANTINE_PATH",
        "GIT_SHALLOW_FILE", "GIT_WORK_TREE"}) {
    unsetenv(name);
  }
}

Finished git(const fs::path& folder, std::vector<std::string> words,
             std::map<std::string, std::string> variables) {
  words.insert(words.begin(), {"git", "--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c",
                               "core.quotePath=false", "-c", "core.fsmonitor=false"});
  variables["GIT_TERMINAL_PROMPT"] = "0";
  auto finished =
      run_to_end({.argv = std::move(words), .folder = folder, .env = std::move(variables)});
  // Callers take a failure for a plain "no", which would be a wrong answer here. Git's remedy is a
  // command, so it reads the same in every language.
  static const std::regex distrust(R"(config --global --add (safe\.directory|\*\*\*) )");
  if (!finished.ok && std::regex_search(finished.errors, distrust)) {
    const auto said =
        std::regex_replace(finished.errors, distrust, "config --global --add safe.directory ");
    throw InputError("git refuses a repository that another user owns. It says: {}",
                     std::regex_replace(said, std::regex(R"(\s*\n\s*)"), " "));
  }
  return finished;
}

std::string first_line(const Finished& finished) {
  return finished.ok && !finished.lines.empty() ? finished.lines.front() : "";
}

std::optional<Repository> repository_at(const fs::path& folder) {
  Finished head;
  try {
    head = git(folder, {"rev-parse", "--show-toplevel", "HEAD"});
  } catch (const InputError&) {
    // Somebody else may have installed bench itself, which must not keep others from using it.
    if (is_inside(fs::current_path(), resolved(folder))) throw;
  }
  if (!head.ok || head.lines.size() != 2) return std::nullopt;
  const auto changes = git(head.lines[0], {"status", "--porcelain", "--untracked-files=no",
                                           "--no-renames", "--ignore-submodules=untracked", "--",
                                           ":(exclude,glob)**/baselines/**/*.json"});
  return Repository{.root = head.lines[0],
                    .commit = head.lines[1],
                    .dirty = !changes.ok || !changes.lines.empty()};
}

const std::optional<Repository>& current_repository() {
  static std::map<fs::path, std::optional<Repository>> known;
  const auto [entry, added] = known.try_emplace(fs::current_path());
  if (added) entry->second = repository_at(entry->first);
  return entry->second;
}

std::string resolve(const fs::path& root, const std::string& revision) {
  return first_line(
      git(root, {"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"}));
}

bool is_shallow(const fs::path& root) {
  return first_line(git(root, {"rev-parse", "--is-shallow-repository"})) == "true";
}

void not_found(const fs::path& root, const std::string& what) {
  if (is_shallow(root)) {
    throw InputError(
        "this clone is shallow and has no {}; run `git fetch --unshallow`, or check out with "
        "fetch-depth: 0",
        what);
  }
  const auto branches = git(root, {"for-each-ref", "--count=5", "--sort=-committerdate",
                                   "--format=%(refname:short)", "refs/heads"})
                            .lines;
  throw InputError(
      "this repository has no {}; check the name, or fetch it{}{}", what,
      branches.empty() ? "" : ". Its latest branches are: ", fmt::join(branches, ", "));
}

}  // namespace trainbench::inline engine
