#include "runners/engine/checkout/added_files.hpp"

#include <boost/algorithm/string.hpp>

#include "runners/system/files/files.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

bool tracks(const fs::path& root, const fs::path& name) {
  return git(root, {"--literal-pathspecs", "ls-files", "--error-unmatch", "--", name}).ok;
}

// History is read in the checkout. A partial clone would fetch what it lacks into the user's own.
std::vector<std::string> log_since(const fs::path& checkout, const Repository& head,
                                   const fs::path& name, std::vector<std::string> options) {
  options.insert(options.begin(), {"--literal-pathspecs", "log", "--no-show-signature"});
  options.insert(options.end(), {"HEAD.." + head.commit, "--", name});
  return git(checkout, options).lines;
}

// Lists renames commit by commit, newest first, and then from one whole diff. The log follows a
// file that was also rewritten. The diff sees a rename that is only staged, or that a shallow clone
// has no commit for.
std::vector<std::string> renames(const fs::path& name, const Repository& head,
                                 const fs::path& checkout) {
  auto lines = log_since(checkout, head, name, {"--follow", "--format=", "--name-status"});
  const auto index = head.root / first_line(git(head.root, {"rev-parse", "--git-path", "index"}));
  const auto whole = git(checkout, {"diff-index", "--cached", "--name-status", "-M", "HEAD"},
                         {{"GIT_INDEX_FILE", index}});
  lines.insert(lines.end(), whole.lines.begin(), whole.lines.end());
  return lines;
}

fs::path former_name(fs::path name, const Repository& head, const fs::path& checkout) {
  for (const auto& line : renames(name, head, checkout)) {
    std::vector<std::string> fields;  // A line is R<similarity>, the old name and the new name.
    boost::split(fields, line, boost::is_any_of("\t"));
    if (!line.starts_with('R') || fields.back() != name) continue;
    name = fields.at(1);
    if (tracks(checkout, name)) return name;
  }
  return {};
}

}  // namespace

std::map<fs::path, fs::path> added_files_among(const std::vector<fs::path>& files,
                                               const Repository& head, const fs::path& checkout) {
  std::map<fs::path, fs::path> added;
  for (const auto& file : files) {
    const auto name = file.lexically_relative(head.root);
    if (is_inside(file, head.root) && !tracks(checkout, name) && tracks(head.root, name))
      added[name] = former_name(name, head, checkout);
  }
  return added;
}

std::optional<std::string> added_and_then_changed(const fs::path& name, const Repository& head,
                                                  const fs::path& checkout) {
  const auto commits = log_since(checkout, head, name, {"--format=%H"});
  if (commits.empty()) return std::nullopt;
  const auto then = git(checkout, {"rev-parse", commits.back() + ':' + name.string()});
  const auto now = git(head.root, {"hash-object", "--", name});
  return then.lines == now.lines ? std::nullopt : std::optional(commits.back());
}

}  // namespace trainbench::inline engine
