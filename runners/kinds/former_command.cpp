#include "runners/kinds/former_command.hpp"

#include "runners/kinds/variants.hpp"
#include "runners/versions/git.hpp"

namespace trainbench {
namespace fs = std::filesystem;

Command as_it_was(Command today, const JobFinder& find, const Settings& filling,
                  const fs::path& root, const fs::path& checkout) {
  if (!find) return today;
  if (const auto former = find(checkout / fs::current_path().lexically_relative(root))) {
    AxisValues axes;
    for (const auto& [axis, values] : former->axes) axes[axis] = {values.front()};
    for (const auto& [axis, value] : filling) axes[axis] = {value};
    std::erase_if(axes, [&](const auto& axis) {
      return former->text.find('{' + axis.first + '}') == std::string::npos;
    });
    today.words = expand({.texts = {former->text}, .axes = axes}).front().line.words;
    return today;
  }
  for (const auto& file : files_named_by(today)) {
    const auto name = file.lexically_relative(root);
    if (is_inside(file, root) && !fs::exists(checkout / name) &&
        git(root, {"--literal-pathspecs", "ls-files", "--error-unmatch", "--", name}).ok)
      throw NewSince("it has neither this job nor {}", name.string());
  }
  return today;
}

}  // namespace trainbench
