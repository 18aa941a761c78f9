#include "runners/cli/project_jobs.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "runners/cli/base_rules.hpp"
#include "runners/cli/project/project.hpp"
#include "runners/cli/recorded.hpp"
#include "runners/system/text/shell.hpp"
#include "runners/system/text/spelling.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;
namespace {

std::vector<ProjectJob> chosen_jobs(const Project& project,
                                    const std::vector<std::string>& wanted) {
  const auto file = fs::proximate(project.file).string();
  if (project.jobs.empty())
    throw InputError("{} names no job; add one, or say what to measure with --script COMMAND",
                     file);
  std::vector<std::string> names(project.jobs.size());
  std::ranges::transform(project.jobs, names.begin(), &ProjectJob::name);
  for (const auto& name : wanted) {
    if (std::ranges::count(names, name) == 0)
      throw InputError("{} has no job '{}'; {}", file, name, suggestion(name, names));
  }
  auto jobs = project.jobs;
  std::erase_if(jobs, [&](const ProjectJob& job) {
    return !wanted.empty() && std::ranges::count(wanted, job.name) == 0;
  });
  return jobs;
}

void enter(const Project& project) {
  starting_folder();
  fs::current_path(project.root());
  setenv("PWD", project.root().c_str(), 1);
}

void keep_meaning(std::string& typed_path) {
  if (!typed_path.empty() && fs::path(typed_path).is_relative())
    typed_path =
        (starting_folder() / typed_path).lexically_normal().lexically_proximate(fs::current_path());
}

void fill_worker(const ProjectJob& job, WorkerOptions& worker, std::vector<std::string>& axes) {
  if (worker.data) keep_meaning(*worker.data);
  std::ranges::for_each(worker.allowed_writes, keep_meaning);
  std::ranges::transform(job.allowed_writes, std::back_inserter(worker.allowed_writes),
                         expand_home);
  if (job.script) worker.scripts = {*job.script};
  if (job.command) worker.programs = {*job.command};
  worker.command = job.worker;
  worker.job = job.name;
  if (job.script || job.command) {
    worker.names = {job.name};
    worker.allow_uploads |= job.allow_uploads;
  } else {
    worker.allow_uploads = false;
    if (!job.build && !job.environment) worker.allowed_writes.clear();
  }
  if (worker.steps == 0) worker.steps = job.steps;
  worker.step_is_the_jobs = !worker.step;
  if (!worker.step) worker.step = job.step;
  if (!job.script) {
    worker.steps = 0;
    worker.step.reset();
  }
  if (worker.threads == 0) worker.threads = job.threads;
  worker.build_is_the_jobs = worker.build.empty();
  if (worker.build.empty()) worker.build = job.build.value_or("");
  worker.environment_is_the_jobs = worker.environment.empty();
  if (worker.environment.empty()) worker.environment = job.environment.value_or("");
  if (!worker.data && job.data) worker.data = expand_home(*job.data);
  const auto typed = axes;
  for (const auto& axis : job.axes) {
    const auto replaces = [&](const std::string& other) {
      return other.starts_with(axis.substr(0, axis.find('=') + 1));
    };
    if (std::ranges::none_of(typed, replaces)) axes.push_back(axis);
  }
}

RunOptions options_for(const ProjectJob& job, const RunOptions& typed) {
  auto options = typed;
  const auto fill = [&](const std::string& flag, auto& option,
                        const std::optional<std::string>& value) {
    if (value && !was_typed(flag, typed)) option = *value;
  };
  for (auto* path : {&options.out, &options.resume, &options.gate.baselines}) keep_meaning(*path);
  if (options.baseline) keep_meaning(*options.baseline);
  fill_worker(job, options.worker, options.select.axes);
  options.select.suites = job.suites;
  options.select.all = job.worker && job.suites.empty();
  options.select.own_filter = job.filter.value_or("");
  fill("--scale", options.select.scale, job.scale);
  fill("--threshold", options.gate.threshold, job.threshold);
  fill("--budget", options.budget, job.budget);
  fill("--timeout", options.worker.timeout, job.timeout);
  fill("--device", options.worker.device, job.device);
  options.gate.same_training = job.script && (typed.gate.same_training || job.same_training);
  options.jobs = {job.name};
  options.arguments = with_paths_moved(typed.arguments, starting_folder(), fs::current_path());
  return options;
}

}  // namespace

const fs::path& starting_folder() {
  static const auto folder = fs::current_path();
  return folder;
}

std::string from_start(const fs::path& path) {
  if (path.is_absolute() || fs::current_path() == starting_folder()) return path;
  return fs::absolute(path).lexically_normal().lexically_proximate(starting_folder());
}

std::string usual_baselines() {
  const auto project = find_project();
  return project ? project->baselines.lexically_normal().lexically_proximate(fs::current_path())
                 : nearest_baselines();
}

JobFinder job_finder(const WorkerOptions& options) {
  if (options.job.empty()) return {};
  return [options](const fs::path& folder) -> std::optional<JobAtCommit> {
    const auto project = base_project_for(folder).value_or(Project{});
    for (const auto& job : project.jobs) {
      const auto text = options.command ? job.worker : job.script ? job.script : job.command;
      if (!text || job.name != options.job) continue;
      return JobAtCommit{
          .text = *text,
          .axes = parse_axes(job.axes),
          .folder = resolved(project.root()),
          .build = options.build_is_the_jobs ? job.build : std::nullopt,
          .environment = options.environment_is_the_jobs ? job.environment : std::nullopt,
          .step = options.step_is_the_jobs ? job.step : std::nullopt};
    }
    return std::nullopt;
  };
}

bool was_typed(const std::string& flag, const RunOptions& options) {
  return std::ranges::any_of(options.arguments, [&](const std::string& word) {
    return word == flag || word.starts_with(flag + '=');
  });
}

bool names_what_to_measure(const RunOptions& options) {
  return !options.select.suites.empty() || options.select.all || !options.worker.scripts.empty() ||
         !options.worker.programs.empty() || options.worker.command;
}

std::vector<RunOptions> with_project_jobs(const RunOptions& typed) {
  if (names_what_to_measure(typed)) return {typed};
  const auto project = find_project();
  if (!project && !typed.jobs.empty())
    throw InputError(
        "--job needs a project file, and there is none here or above; `bench init` writes one");
  if (!project) return {typed};
  const auto jobs = chosen_jobs(*project, typed.jobs);
  enter(*project);
  const BaseRules base(*project, typed.against, starting_folder());
  const bool whole_jobs = typed.select.filter.empty() && typed.select.axes.empty();
  std::vector<RunOptions> all;
  std::set<std::string> reported;
  all.reserve(jobs.size());
  for (const auto& job : jobs) {
    auto& options = all.emplace_back(options_for(base.stricter_than(job), typed));
    options.project = base.context_of(job, typed.jobs.empty() && all.size() == 1);
    options.project.whole_job = whole_jobs;
    if (auto& thresholds = options.project.thresholds; was_typed("--threshold", typed)) {
      thresholds.own.erase(Metric{}.name);
      if (thresholds.base) thresholds.base->erase(Metric{}.name);
    }
    std::erase_if(options.project.lost,
                  [&](auto& one) { return !reported.insert(one.first).second; });
  }
  return all;
}

void take_projects_script(const std::string& job, WorkerOptions& worker,
                          std::vector<std::string>& axes, std::string& out) {
  const auto project = find_project();
  if (!project) return;
  auto jobs = chosen_jobs(*project, job.empty() ? std::vector<std::string>{} : std::vector{job});
  std::erase_if(jobs, [](const ProjectJob& one) { return !one.script; });
  if (jobs.size() != 1) {
    throw InputError(
        "this takes one job that is a script, and {} has {}; give --job NAME, or --script COMMAND",
        fs::proximate(project->file).string(), jobs.empty() ? "no such job" : "several");
  }
  enter(*project);
  keep_meaning(out);
  fill_worker(jobs.front(), worker, axes);
}

}  // namespace trainbench::inline cli
