// Reads the project file of the commit that --against names, whose rules also judge the change.
#pragma once

#include "runners/cli/project/project.hpp"
#include "runners/engine/checkout/checkout.hpp"
#include "runners/engine/run/project_context.hpp"

namespace trainbench::inline cli {

// Returns the head's project as it was in an old checkout, wherever its file lay then. `folder` is
// the current folder's counterpart there. A broken file gives nothing, so that its fix can pass.
std::optional<Project> base_project_for(const std::filesystem::path& folder);

class BaseRules {
 public:
  // The current folder must be the project's. With no revision, there are no rules to add.
  // The user ran bench in `start`.
  BaseRules(const Project& head, const std::optional<std::string>& revision,
            const std::filesystem::path& start);

  [[nodiscard]] ProjectJob stricter_than(const ProjectJob& job) const;
  // In a run of the whole project, one job `answers_for_all`, and reports the jobs that are gone.
  [[nodiscard]] ProjectContext context_of(const ProjectJob& job, bool answers_for_all) const;

 private:
  const Project& head_;
  Checkout checkout_;
  std::optional<Project> base_;
  std::vector<std::string> changes_;
  std::map<std::string, std::string> lost_projects_;
};

}  // namespace trainbench::inline cli
