// The commits between two others.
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
  std::string good;  // the revision itself, or else its merge base with `bad`
  std::string bad;
  std::vector<CommitLinks> commits;  // that `bad` has and `good` lacks; parents before children
  std::map<std::string, std::string> reverted_by;  // among those, by `git revert`'s message
};

// Throws InputError, also for a range that is empty or too long.
Range range_between(const Repository& repository, const std::string& good, const std::string& bad);

// Or the first of them, if git knows of none.
std::string common_ancestor(const Repository& repository, const std::set<std::string>& commits);

std::string subject_line(const Repository& repository, const std::string& commit);

}  // namespace trainbench::inline engine
