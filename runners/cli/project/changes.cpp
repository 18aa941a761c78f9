#include "runners/cli/project/changes.hpp"

#include <algorithm>
#include <set>

#include <boost/algorithm/string.hpp>

#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline cli {
namespace {

using Setting = std::optional<std::string>;

// These defaults apply where a job sets nothing. The whole job is more than any number of steps.
constexpr const char* usual_threshold = "5%";
constexpr const char* usual_timeout = "10m";
constexpr int usual_steps = std::numeric_limits<int>::max();

// Commands and steps are left out. Each side runs its own, and a command may hold a secret.
std::map<std::string, std::string> settings_of(const ProjectJob& job) {
  const auto number = [](int value) { return value == 0 ? "" : std::to_string(value); };
  return {{"suite", fmt::format("{}", fmt::join(job.suites, ","))},
          {"axes", fmt::format("{}", fmt::join(job.axes, " "))},
          {"filter", job.filter.value_or("")},
          {"scale", job.scale.value_or("")},
          {"data", job.data.value_or("")},
          {"device", job.device.value_or("")},
          {"threshold", job.threshold.value_or("")},
          {"budget", job.budget.value_or("")},
          {"timeout", job.timeout.value_or("")},
          {"steps", number(job.steps)},
          {"threads", number(job.threads)},
          {"same_training", job.same_training ? "true" : ""}};
}

bool is_same_kind(const ProjectJob& a, const ProjectJob& b) {
  return a.script.has_value() == b.script.has_value() &&
         a.command.has_value() == b.command.has_value() &&
         a.worker.has_value() == b.worker.has_value();
}

Setting longer_of(const Setting& a, const Setting& b, const char* usual) {
  const auto length = [&](const Setting& one) { return parse_duration(one.value_or(usual), ""); };
  return length(b) >= length(a) ? b : a;
}

std::set<std::string> values_on_axes(const ProjectJob& job) {
  std::set<std::string> all;
  for (const auto& axis : job.axes) {
    const auto start = axis.find('=') + 1;
    std::vector<std::string> values;
    for (const auto& value : boost::split(values, axis.substr(start), boost::is_any_of(",")))
      all.insert(axis.substr(0, start) + value);
  }
  return all;
}

}  // namespace

ProjectJob stricter_of(const ProjectJob& base, ProjectJob head) {
  if (!is_same_kind(base, head)) return head;
  const auto threshold = [](const ProjectJob& job) {
    return parse_percentage(job.threshold.value_or(usual_threshold), "threshold");
  };
  const auto steps = [](const ProjectJob& job) { return job.steps > 0 ? job.steps : usual_steps; };
  if (threshold(base) < threshold(head)) head.threshold = base.threshold;
  if (steps(base) > steps(head)) head.steps = base.steps;
  // A short time-out would fail the base, and a short budget would leave the verdict open.
  head.timeout = longer_of(base.timeout, head.timeout, usual_timeout);
  head.budget = base.budget ? longer_of(base.budget, head.budget, "5m") : std::nullopt;
  head.same_training |= base.same_training;
  if (head.filter != base.filter) {
    head.filter = head.filter && base.filter ? fmt::format("({})|({})", *base.filter, *head.filter)
                                             : Setting();
  }
  // No value of these is stricter than another, and any might hide a slowdown.
  std::tie(head.scale, head.device, head.threads) = std::tie(base.scale, base.device, base.threads);
  if (!base.data || std::filesystem::exists(expand_home(*base.data))) head.data = base.data;
  // A suite's axis has usual values, which a new line for that axis would replace.
  const auto is_new = [&](const std::string& axis) {
    return std::ranges::none_of(base.axes, [&](const std::string& base_job) {
      return base_job.starts_with(axis.substr(0, axis.find('=') + 1));
    });
  };
  if (!head.script && !head.command) std::erase_if(head.axes, is_new);
  if (base.worker && base.suites.empty()) head.suites.clear();
  return head;
}

std::map<std::string, std::string> lost_from(const ProjectJob& base, const ProjectJob* head) {
  const auto id = "job/" + base.name;
  if (head == nullptr) return {{id, fmt::format("the job {} is gone or renamed", base.name)}};
  if (!is_same_kind(base, *head))
    return {{id, fmt::format("the job {} is now of another kind", base.name)}};
  std::map<std::string, std::string> lost;
  const auto lose = [&](const std::string& part) {
    lost[fmt::format("{}/{}", id, part)] =
        fmt::format("the job {} no longer has {}", base.name, part);
  };
  const auto kept = values_on_axes(*head);
  for (const auto& value : values_on_axes(base)) {
    if (!kept.contains(value)) lose(value);
  }
  for (const auto& suite : base.suites) {
    if (!head->suites.empty() && std::ranges::count(head->suites, suite) == 0)
      lose("suite=" + suite);
  }
  return lost;
}

std::vector<std::string> changes_between(const Project& base, const Project& head) {
  const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };
  std::vector<std::string> changes;
  for (const auto& job : head.jobs) {
    const auto* base_job = job_named(base, job.name);
    if (base_job == nullptr) {
      changes.push_back(
          fmt::format("the job {} is new, so both sides run the new command", job.name));
      continue;
    }
    if (job.thresholds != base_job->thresholds) {
      changes.push_back(fmt::format(
          "the thresholds of {} differ, and the stricter of each counts until that is merged",
          job.name));
    }
    const auto now = settings_of(job);
    const auto used = settings_of(stricter_of(*base_job, job));
    for (const auto& [key, then] : settings_of(*base_job)) {
      if (then == now.at(key)) continue;
      changes.push_back(fmt::format(
          "the {} of {} was {} and is now {}{}", key, job.name, shown(then), shown(now.at(key)),
          used.at(key) == now.at(key) ? " on both sides" : ", which counts once it is merged"));
    }
  }
  return changes;
}

const ProjectJob* job_named(const Project& project, const std::string& name) {
  const auto found = std::ranges::find(project.jobs, name, &ProjectJob::name);
  return found == project.jobs.end() ? nullptr : &*found;
}

}  // namespace trainbench::inline cli
