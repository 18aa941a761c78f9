#include "runners/cli/base_rules.hpp"

#include <algorithm>

#include "runners/cli/project/changes.hpp"
#include "runners/engine/run/open.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;

namespace {

std::optional<Project> sound_project_at(const fs::path& folder) {
  try {
    return project_at(folder);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool is_broken(const fs::path& folder) {
  try {
    project_at(folder);
    return false;
  } catch (const InputError&) {
    return true;
  }
}

// Returns the projects of an old checkout whose folders hold none today.
std::vector<Project> vanished_projects(const fs::path& checkout, const fs::path& root) {
  std::vector<Project> projects;
  for (const fs::path file :
       git(checkout, {"ls-files", "*trainbench.toml", "*pyproject.toml"}).lines) {
    const auto project = sound_project_at(checkout / file.parent_path());
    if (project && project->file == checkout / file && !sound_project_at(root / file.parent_path()))
      projects.push_back(*project);
  }
  return projects;
}

// Nobody can tell what a broken file meant to allow, so the change is held to the usual limits.
Project with_usual_limits(Project project) {
  for (auto& job : project.jobs) {
    job.threshold = job.budget = job.timeout = job.filter = std::nullopt;
    job.thresholds.clear();
    job.steps = 0;
  }
  return project;
}

// A renamed job is known by its command.
const ProjectJob* predecessor_of(const ProjectJob& job, const Project& base, const Project& head) {
  if (const auto* same = job_named(base, job.name)) return same;
  const auto found = std::ranges::find_if(base.jobs, [&](const ProjectJob& base_job) {
    return std::tie(base_job.script, base_job.command, base_job.worker) ==
               std::tie(job.script, job.command, job.worker) &&
           job_named(head, base_job.name) == nullptr;
  });
  return found == base.jobs.end() ? nullptr : &*found;
}

}  // namespace

std::optional<Project> base_project_for(const fs::path& folder) {
  if (auto same = sound_project_at(folder); same || is_broken(folder)) return same;
  const auto& root = current_repository().value().root;
  auto checkout = resolved(folder);
  for (auto here = fs::current_path(); here != root; here = here.parent_path())
    checkout = checkout.parent_path();
  const auto vanished = vanished_projects(checkout, root);
  if (vanished.empty()) return std::nullopt;
  const auto head = find_project().value();
  return *std::ranges::max_element(vanished, {}, [&](const Project& candidate) {
    return std::ranges::count_if(head.jobs, [&](const ProjectJob& job) {
      return predecessor_of(job, candidate, head) != nullptr;
    });
  });
}

BaseRules::BaseRules(const Project& head, const std::optional<std::string>& revision,
                     const fs::path& start)
    : head_(head) {
  if (!revision) return;
  start_engine();
  const auto& repository = current_repository();
  if (!repository) return;
  const auto& root = repository->root;
  checkout_ = check_out(*repository, merge_base(*repository, *revision));
  const auto folder = checkout_.root / fs::current_path().lexically_relative(root);
  base_ = base_project_for(folder);
  if (!base_ && is_broken(folder)) {
    base_ = with_usual_limits(head);
    base_->baselines = folder / head.baselines.lexically_relative(head.root());
    changes_.emplace_back("the base's cannot be read, so the usual limits stand in for it");
  }
  if (!base_) return;
  std::ranges::move(changes_between(*base_, head_), std::back_inserter(changes_));
  // Once a subfolder's project file is deleted, a run there finds the one above it.
  if (start == fs::current_path()) return;
  for (const auto& gone : vanished_projects(checkout_.root, root)) {
    const auto place = resolved(root / gone.root().lexically_relative(checkout_.root));
    if (!is_inside(start, place) || resolved(gone.file) == resolved(base_->file)) continue;
    lost_projects_["project/" + place.lexically_relative(root).string()] =
        "its project file is gone";
  }
}

ProjectJob BaseRules::stricter_than(const ProjectJob& job) const {
  const auto* base_job = base_ ? predecessor_of(job, *base_, head_) : nullptr;
  return base_job == nullptr ? job : stricter_of(*base_job, job);
}

ProjectContext BaseRules::context_of(const ProjectJob& job, bool answers_for_all) const {
  ProjectContext context{.thresholds = {.own = job.thresholds}, .changes = changes_};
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
  context.lost = lost_projects_;
  if (const auto* base_job = predecessor_of(job, *base_, head_))
    context.thresholds.base = base_job->thresholds;
  // A new job may be an old one under another name, which --job would then pass over.
  const bool is_new = job_named(*base_, job.name) == nullptr;
  for (const auto& base_job : base_->jobs) {
    if (base_job.name == job.name) context.lost.merge(lost_from(base_job, &job));
    if ((answers_for_all || is_new) && job_named(head_, base_job.name) == nullptr)
      context.lost.merge(lost_from(base_job, nullptr));
  }
  return context;
}

}  // namespace trainbench::inline cli
