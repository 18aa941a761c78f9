// Reads the user's repository. Nothing in this folder writes to their checkout or its .git folder.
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

// Throws InputError, with git's own remedy, if git distrusts the repository's owner.
Finished git(const std::filesystem::path& folder, std::vector<std::string> words,
             std::map<std::string, std::string> variables = {});
std::string first_line(const Finished& finished);  // A failed command gives an empty line.

struct Repository {
  std::filesystem::path root;
  std::string commit;
  bool dirty = false;  // A tracked file other than a baseline differs from the commit.
};

std::optional<Repository> repository_at(const std::filesystem::path& folder);

// Returns the current folder's repository, as it was at the first call.
const std::optional<Repository>& current_repository();

// Returns the full hash, or an empty string for an unknown revision.
std::string resolve(const std::filesystem::path& root, const std::string& revision);
bool is_shallow(const std::filesystem::path& root);

// Throws InputError, with the remedy for a shallow clone.
[[noreturn]] void not_found(const std::filesystem::path& root, const std::string& what);

}  // namespace trainbench::inline engine
