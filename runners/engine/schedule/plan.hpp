// Turns the user's selection into the list of cases to measure.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runners/engine/schedule/case_run.hpp"
#include "runners/model/protocol/catalogue.hpp"

namespace trainbench::inline engine {

struct Selection {
  std::vector<std::string> suites;  // An empty list selects all.
  std::string scale;
  AxisValues axes;
  std::function<bool(const std::string& id)> filter = [](const std::string&) { return true; };
  std::int64_t shard = 1;
  std::int64_t shards = 1;
};

struct Plan {
  std::vector<SuiteHeading> suites;
  std::vector<CaseRun> case_runs;  // Only this shard's cases are here, suite by suite.
  std::vector<Contrast> contrasts;
  std::set<std::string> selected;  // These ids cover all shards.
  std::string fingerprint;
};

// Throws InputError for a suite, scale, axis or value that a side does not have. The cases point
// into the sides. The cases of any later side are contrasted with the first case.
Plan make_plan(const std::vector<std::pair<Side*, Selection>>& parts);

// Returns a result that only identifies the case, as this side would name it.
CaseResult blank_result(const Side& side, const SuiteSpec& suite, const CaseKey& key);

}  // namespace trainbench::inline engine
