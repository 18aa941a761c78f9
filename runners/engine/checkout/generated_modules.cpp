#include "runners/engine/checkout/generated_modules.hpp"

#include <algorithm>
#include <regex>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;

fs::path changed_origin_of(const fs::path& module, const fs::path& root, const ChangedFiles& files,
                           const std::set<fs::path>& loaded) {
  static const std::regex prose(R"(\..*ignore|.*\.(md|rst))");
  static const std::regex suffix(R"((_pb2(_grpc)?|_gen(erated)?)$)");
  // Packaging tools write a version file, which nearly any commit would seem to change.
  if (module.stem().native().ends_with("version")) return {};
  const auto may_generate = [&](const fs::path& file) {
    return !loaded.contains(file) && !std::regex_match(file.filename().native(), prose);
  };
  if (std::ranges::none_of(files.changed, may_generate)) return {};

  // A generator names the file that it writes, and it or the module names what it reads.
  auto mentions = text_if_there(root / module).substr(0, 1000);
  const auto name =
      module.stem() == "__init__" ? module.parent_path().filename() : module.filename();
  std::set<fs::path> generators;
  for (const auto& file : git(root, {"grep", "-lIwF", "-e", name}).lines) {
    if (!may_generate(file)) continue;
    generators.insert(file);
    mentions += text_if_there(root / file);
  }
  const auto stem = std::regex_replace(module.stem().native(), suffix, "");
  const auto found = std::ranges::find_if(files.changed, [&](const fs::path& file) {
    const auto own = file.filename().native();
    const bool is_its_template = own.starts_with(stem + '.') && file.extension() != ".py";
    return may_generate(file) && (generators.contains(file) || is_its_template ||
                                  mentions.find(own) != std::string::npos);
  });
  return found == files.changed.end() ? fs::path() : *found;
}

}  // namespace trainbench::inline engine
