// Lists the commits between two others.
#pragma once

#include <map>
#include <set>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {

inline constexpr std::size_t max_commits_in_range = 10'000;

struct CommitLinks {
  std::string commit;
  std::vector<std::string> parents;
};

struct Range {
  std::string good;  // A good revision on another branch is replaced by its merge base with `bad`.
  std::string bad;
  std::vector<CommitLinks> commits;  // Only `bad` has these. Parents come before children.
  std::map<std::string, std::string> reverted_by;  // Reverts are recognised by git's message.
};

// Throws InputError, also for a range that is empty or too long.
Range range_between(const Repository& repository, const std::string& good, const std::string& bad);

// Returns the first of the commits if git knows of no common ancestor.
std::string common_ancestor(const Repository& repository, const std::set<std::string>& commits);

std::string subject_line(const Repository& repository, const std::string& commit);

}  // namespace trainbench::inline engine
