#include "runners/engine/checkout/rewrites.hpp"

#include <algorithm>
#include <set>

#include <boost/algorithm/string/trim.hpp>

#include "runners/engine/checkout/checkout.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::size_t telling_length = 6;  // Shorter lines, such as `else:`, change in any commit.
constexpr std::size_t most_files = 100;

// Returns an added or removed line's sign and unindented text, or nothing for any other line.
std::string change_in(const std::string& line) {
  const bool heading = line.starts_with("+++ ") || line.starts_with("--- ");
  if (heading || !(line.starts_with('+') || line.starts_with('-'))) return {};
  const auto text = boost::trim_copy(line.substr(1));
  return text.size() < telling_length ? "" : line.front() + text;
}

}  // namespace

std::vector<std::string> rewrites_of(const Repository& repository, const std::string& commit,
                                     const std::string& last) {
  // Git runs in a checkout, since a partial clone would fetch missing objects into the user's own.
  const auto checkout = check_out(repository, last);
  const auto changes = [&](const char* form) {
    return git(checkout.root, {"diff-tree", "-r", form, commit + '^', commit, "--"}).lines;
  };
  std::set<std::string> opposites;
  for (const auto& line : changes("--unified=0")) {
    if (const auto change = change_in(line); !change.empty())
      opposites.insert((change.front() == '+' ? '-' : '+') + change.substr(1));
  }
  auto files = changes("--name-only");
  files.resize(std::min(files.size(), most_files));
  std::vector<std::string> words{"--literal-pathspecs",
                                 "log",
                                 "--reverse",
                                 "--topo-order",
                                 "--ancestry-path",
                                 "--full-history",
                                 "-m",
                                 "--unified=0",
                                 "--no-color",
                                 "--no-ext-diff",
                                 "--format=%x01%H",
                                 commit + ".." + last,
                                 "--"};
  words.insert(words.end(), files.begin(), files.end());
  std::vector<std::string> rewrites;
  std::string later;
  for (const auto& line : git(checkout.root, words).lines) {
    if (line.starts_with('\1')) later = line.substr(1);
    if (opposites.contains(change_in(line)) && (rewrites.empty() || rewrites.back() != later))
      rewrites.push_back(later);
  }
  return rewrites;
}

}  // namespace trainbench::inline engine
