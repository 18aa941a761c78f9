#include "runners/cli/base_rules.hpp"

#include <algorithm>

#include "runners/project/changes.hpp"
#include "runners/run/open.hpp"
#include "runners/text/error.hpp"

namespace trainbench {
namespace fs = std::filesystem;

std::optional<Project> old_project_at(const fs::path& folder) {
  try {
    return project_at(folder);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

BaseRules::BaseRules(const Project& head, const std::optional<std::string>& revision)
    : head_(head) {
  if (!revision) return;
  start_engine();
  const auto& repository = current_repository();
  if (!repository) return;
  checkout_ = check_out(*repository, merge_base(*repository, *revision));
  // A change may add a project file nearer than the base's, which then stands in for that one.
  for (auto folder = fs::current_path(); !base_ && is_inside(folder, repository->root);
       folder = folder.parent_path()) {
    const bool still_has_one = folder != fs::current_path() && old_project_at(folder);
    if (still_has_one || folder == folder.root_path()) break;
    base_ = old_project_at(checkout_.root / folder.lexically_relative(repository->root));
  }
  if (base_) changes_ = changes_between(*base_, head_);
}

ProjectJob BaseRules::stricter_than(const ProjectJob& job) const {
  const auto* old = base_ ? job_named(*base_, job.name) : nullptr;
  return old == nullptr ? job : stricter_of(*old, job);
}

ProjectContext BaseRules::context_of(const ProjectJob& job, bool answers_for_all) const {
  ProjectContext context{.changes = changes_};
  if (answers_for_all) {
    // A suite's cases keep their ids whichever job measures them.
    context.is_orphan = [jobs = head_.jobs](const std::string& name, const std::string& suite) {
      return std::ranges::none_of(jobs, [&](const ProjectJob& one) {
        const bool may_offer_any = one.worker && one.suites.empty();
        return one.name == name || std::ranges::count(one.suites, suite) > 0 ||
               (may_offer_any && suite != "script" && suite != "command");
      });
    };
  }
  if (!base_) return context;
  context.base_baselines = base_->baselines;
  for (const auto& old : base_->jobs) {
    if (old.name == job.name) context.lost.merge(lost_from(old, &job));
    if (answers_for_all && job_named(head_, old.name) == nullptr)
      context.lost.merge(lost_from(old, nullptr));
  }
  return context;
}

}  // namespace trainbench
