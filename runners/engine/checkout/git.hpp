// Reading the user's repository. Nothing in versions/ writes to their checkout or its .git folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runners/system/process/process.hpp"

namespace trainbench::inline engine {

// Git points a hook at its repository through variables, which would aim every git command that
// bench, a build or a worker runs at that repository too. This takes them out of the environment.
void forget_hook_variables();

Finished git(const std::filesystem::path& folder, std::vector<std::string> words,
             std::map<std::string, std::string> variables = {});
std::string first_line(const Finished& finished);  // empty if it failed

struct Repository {
  std::filesystem::path root;
  std::string commit;
  bool dirty = false;  // a tracked file differs from the commit, baselines aside
};

std::optional<Repository> repository_at(const std::filesystem::path& folder);

// This is the repository of the current folder, as it was when a command first asked.
const std::optional<Repository>& current_repository();

// The full hash, or nothing.
std::string resolve(const std::filesystem::path& root, const std::string& revision);
bool is_shallow(const std::filesystem::path& root);

// Throws InputError, with the remedy for a shallow clone.
[[noreturn]] void not_found(const std::filesystem::path& root, const std::string& what);

}  // namespace trainbench::inline engine
