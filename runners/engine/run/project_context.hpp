#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/protocol/catalogue.hpp"

namespace trainbench::inline engine {

struct JobThresholds {
  using ByMetric = std::map<std::string, double>;
  ByMetric own;
  std::optional<ByMetric> base;  // It is set if the base commit has the job too.
};

// A project's job has to account for more than its own cases, such as jobs that have vanished.
struct ProjectContext {
  bool whole_job = false;  // No flag narrows or replaces the job's cases.
  // Returns whether a baseline's case of this job and suite belongs to no job of the head's
  // project.
  std::function<bool(const std::string& job, const std::string& suite)> is_orphan;
  JobThresholds thresholds;

  // These three come from the project file of the base commit.
  std::optional<std::filesystem::path> base_baselines;
  Settings lost;  // For each id, this says what the base measures and the change does not.
  std::vector<std::string> changes;
};

}  // namespace trainbench::inline engine
