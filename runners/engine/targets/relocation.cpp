#include "runners/engine/targets/relocation.hpp"

#include <algorithm>
#include <climits>

#include <boost/algorithm/string/replace.hpp>

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// A shell that entered the project through a link spells $PWD with that link.
std::string with_real_root(std::string text, const fs::path& root) {
  const auto is_boundary = [&](std::size_t at) {
    return at == text.size() ||
           std::string_view("/ '\":,").find(text[at]) != std::string_view::npos;
  };
  for (auto start = text.find('/'); start != std::string::npos; start = text.find('/', start + 1)) {
    if (start > 0 && std::string_view("= '\":,").find(text[start - 1]) == std::string_view::npos)
      continue;
    for (auto end = start + 2; end <= std::min(text.size(), start + PATH_MAX); ++end) {
      if (!is_boundary(end)) continue;
      std::error_code absent;
      const auto folder = fs::canonical(text.substr(start, end - start), absent);
      if (folder != root && folder != fs::current_path()) continue;
      text.replace(start, end - start, folder);
      break;
    }
  }
  return text;
}

}  // namespace

std::string Relocation::moved(const std::string& given) const {
  const auto text = with_real_root(given, root);
  if (text == root.native() || text.ends_with("=" + root.native())) {
    return text.substr(0, text.size() - root.native().size()) + checkout.native();
  }
  return boost::replace_all_copy(text, root.string() + "/", checkout.string() + "/");
}

Command Relocation::moved(Command command) const {
  command.folder = (checkout / folder).lexically_normal();
  for (auto& word : command.argv) word = moved(word);
  fs::create_directories(command.folder);
  return command;
}

void share_untracked(std::string& word, const fs::path& folder, const fs::path& checkout,
                     LocalFiles& local) {
  const auto value = word.find('=') + 1;  // A word may be --data=PATH.
  const fs::path named = word.substr(value);
  const auto path = (folder / named).lexically_normal();
  std::error_code no_path;
  if (!is_inside(path, checkout)) {
    if (named.is_relative() && fs::exists(named, no_path))
      word = word.substr(0, value) + fs::absolute(named).string();
    return;
  }
  local.link(path.lexically_relative(checkout));
}

}  // namespace trainbench::inline engine
