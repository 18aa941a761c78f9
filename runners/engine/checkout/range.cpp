#include "runners/engine/checkout/range.hpp"

#include <boost/algorithm/string.hpp>

#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

std::string commit_named(const Repository& repository, const std::string& revision) {
  auto commit = resolve(repository.root, revision);
  if (commit.empty()) not_found(repository.root, fmt::format("revision '{}'", revision));
  return commit;
}

std::map<std::string, std::string> reverts_in(const std::filesystem::path& root,
                                              const Range& range) {
  const std::string lead = "This reverts commit ";
  std::map<std::string, std::string> reverts;
  std::string commit;
  for (const auto& line : git(root, {"log", "--no-show-signature", "--grep=" + lead,
                                     "--format=%x01%H%n%b", range.bad, "^" + range.good, "--"})
                              .lines) {
    if (line.starts_with('\1')) commit = line.substr(1);
    if (line.starts_with(lead)) reverts[line.substr(lead.size(), commit.size())] = commit;
  }
  return reverts;
}

}  // namespace

Range range_between(const Repository& repository, const std::string& good, const std::string& bad) {
  const auto& root = repository.root;
  Range range{.bad = commit_named(repository, bad)};
  range.good = first_line(git(root, {"merge-base", commit_named(repository, good), range.bad}));
  if (range.good.empty())
    not_found(root, fmt::format("common ancestor of '{}' and '{}'", good, bad));
  const auto listed = git(
      root, {"rev-list", "--topo-order", "--reverse", "--parents",
             fmt::format("--max-count={}", max_commits_in_range + 1), range.bad, "^" + range.good});
  if (!listed.ok) throw InputError("git cannot list the commits: {}", listed.errors);
  if (listed.lines.empty()) {
    throw InputError(
        "the good commit has to be older than the bad one, and '{}' already holds all of '{}'; "
        "give an earlier --good",
        good, bad);
  }
  if (listed.lines.size() > max_commits_in_range) {
    throw InputError(
        "bisect takes at most {} commits, and there are more since '{}'; give a later --good",
        format_count(max_commits_in_range), good);
  }
  for (const auto& line : listed.lines) {
    std::vector<std::string> hashes;
    boost::split(hashes, line, boost::is_any_of(" "));
    range.commits.push_back({hashes.front(), {hashes.begin() + 1, hashes.end()}});
  }
  range.reverted_by = reverts_in(root, range);
  return range;
}

std::string common_ancestor(const Repository& repository, const std::set<std::string>& commits) {
  std::vector<std::string> words{"merge-base", "--octopus", "--end-of-options"};
  words.insert(words.end(), commits.begin(), commits.end());
  const auto ancestor = first_line(git(repository.root, words));
  return ancestor.empty() ? *commits.begin() : ancestor;
}

std::string subject_line(const Repository& repository, const std::string& commit) {
  return first_line(git(repository.root, {"log", "-1", "--no-show-signature", "--encoding=UTF-8",
                                          "--format=%s", commit, "--"}));
}

}  // namespace trainbench::inline engine
