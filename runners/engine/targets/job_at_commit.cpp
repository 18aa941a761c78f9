#include "runners/engine/targets/job_at_commit.hpp"

#include "runners/engine/checkout/added_files.hpp"
#include "runners/engine/targets/variants.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

std::vector<std::string> words_of(const JobAtCommit& job, const Settings& filling) {
  AxisValues axes;
  for (const auto& [axis, values] : job.axes) axes[axis] = {values.front()};
  for (const auto& [axis, value] : filling) axes[axis] = {value};
  std::erase_if(axes, [&](const auto& axis) {
    return job.text.find('{' + axis.first + '}') == std::string::npos;
  });
  return expand({.texts = {job.text}, .axes = axes}).front().line.argv;
}

void rename_in(std::string& word, const fs::path& file, const fs::path& former) {
  const auto value = word.find('=') + 1;  // A word may be --config=PATH.
  std::error_code no_file;
  if (!fs::equivalent(word.substr(value), file, no_file)) return;
  word = word.substr(0, value) + ("." / former.lexically_relative(fs::current_path())).string();
}

}  // namespace

LaunchSpec as_it_was(LaunchSpec head, const JobFinder& find, const Settings& filling,
                     const Repository& repository, const fs::path& checkout) {
  const auto& root = repository.root;
  head.folder = fs::current_path().lexically_relative(root);
  const auto folder = checkout / head.folder;
  if (const auto job = find ? find(folder) : std::nullopt) {
    head.command.argv = words_of(*job, filling);
    head.build = job->build.value_or(head.build);
    head.environment = job->environment.value_or(head.environment);
    head.step = job->step;
    head.folder = job->folder.lexically_relative(checkout);
    return head;
  }
  for (const auto& [name, former] :
       added_files_among(files_named_by(head.command), repository, checkout)) {
    if (former.empty() && find) throw NewSince("it has neither this job nor {}", name.string());
    if (former.empty()) continue;
    for (auto& word : head.command.argv) rename_in(word, root / name, root / former);
  }
  return head;
}

}  // namespace trainbench::inline engine
