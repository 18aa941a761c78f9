#include "runners/project/changes.hpp"

#include <algorithm>
#include <map>

#include "runners/text/error.hpp"

namespace trainbench {
namespace {

// Commands are left out. Each side runs its own, and one may hold a secret.
std::map<std::string, std::string> settings_of(const ProjectJob& job) {
  const auto number = [](int value) { return value == 0 ? "" : std::to_string(value); };
  return {{"suite", fmt::format("{}", fmt::join(job.suites, ","))},
          {"axes", fmt::format("{}", fmt::join(job.axes, " "))},
          {"filter", job.filter.value_or("")},
          {"scale", job.scale.value_or("")},
          {"step", job.step.value_or("")},
          {"data", job.data.value_or("")},
          {"device", job.device.value_or("")},
          {"threshold", job.threshold.value_or("")},
          {"budget", job.budget.value_or("")},
          {"steps", number(job.steps)},
          {"threads", number(job.threads)},
          {"same_training", job.same_training ? "true" : ""}};
}

const ProjectJob* job_named(const Project& project, const std::string& name) {
  const auto found = std::ranges::find(project.jobs, name, &ProjectJob::name);
  return found == project.jobs.end() ? nullptr : &*found;
}

}  // namespace

std::vector<std::string> changes_between(const Project& before, const Project& after) {
  std::vector<std::string> changes;
  for (const auto& old : before.jobs) {
    const auto* job = job_named(after, old.name);
    if (job == nullptr) {
      changes.push_back(fmt::format("the job {} is gone, and no longer gated", old.name));
      continue;
    }
    const auto now = settings_of(*job);
    for (const auto& [key, then] : settings_of(old)) {
      const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };
      if (then == now.at(key)) continue;
      changes.push_back(fmt::format("the {} of {} was {} and is now {} on both sides", key,
                                    old.name, shown(then), shown(now.at(key))));
    }
  }
  for (const auto& job : after.jobs) {
    if (job_named(before, job.name) != nullptr) continue;
    changes.push_back(
        fmt::format("the job {} is new, so both sides run today's command", job.name));
  }
  return changes;
}

}  // namespace trainbench
