#include "runners/versions/arrivals.hpp"

#include <boost/algorithm/string.hpp>

#include "runners/files/files.hpp"
#include "runners/versions/git.hpp"

namespace trainbench {
namespace fs = std::filesystem;
namespace {

bool tracks(const fs::path& root, const fs::path& name) {
  return git(root, {"--literal-pathspecs", "ls-files", "--error-unmatch", "--", name}).ok;
}

// Asked in the checkout, since a partial clone would fetch what it lacks into the user's own.
std::vector<std::string> renames(const fs::path& root, const fs::path& checkout) {
  const auto index = root / first_line(git(root, {"rev-parse", "--git-path", "index"}));
  return git(checkout,
             {"diff-index", "--cached", "--name-status", "--find-renames", "--diff-filter=R",
              "HEAD"},
             {{"GIT_INDEX_FILE", index}})
      .lines;
}

}  // namespace

std::map<fs::path, fs::path> arrivals_among(const std::vector<fs::path>& files,
                                            const fs::path& root, const fs::path& checkout) {
  std::map<fs::path, fs::path> arrivals;
  for (const auto& file : files) {
    const auto name = file.lexically_relative(root);
    if (is_inside(file, root) && !tracks(checkout, name) && tracks(root, name))
      arrivals.try_emplace(name);
  }
  if (arrivals.empty()) return arrivals;
  for (const auto& line : renames(root, checkout)) {
    std::vector<std::string> fields;  // the likeness, the old name and the new one
    boost::split(fields, line, boost::is_any_of("\t"));
    if (arrivals.contains(fields.back())) arrivals[fields.back()] = fields.at(1);
  }
  return arrivals;
}

}  // namespace trainbench
