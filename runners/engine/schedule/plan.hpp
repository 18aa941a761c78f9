// From what the user selected to the list of cases to measure.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runners/engine/schedule/case_run.hpp"
#include "runners/model/protocol/catalogue.hpp"

namespace trainbench::inline engine {

struct Selection {
  std::vector<std::string> suites;  // empty for all
  std::string scale;
  AxisValues axes;
  std::function<bool(const std::string& id)> filter = [](const std::string&) { return true; };
  std::int64_t shard = 1;
  std::int64_t shards = 1;
};

struct Plan {
  std::vector<SuiteHeading> suites;
  std::vector<CaseRun> jobs;  // of this shard, suite by suite
  std::vector<Contrast> contrasts;
  std::set<std::string> selected;  // the ids in all shards
  std::string fingerprint;
};

// Throws InputError for a suite, scale, axis or value that a side does not have. The jobs point
// into the sides. Those of any later side are contrasted with the first job.
Plan make_plan(const std::vector<std::pair<Side*, Selection>>& parts);

// What a side would call this case, before measuring it.
CaseResult blank_result(const Side& side, const SuiteSpec& suite, const CaseKey& key);

}  // namespace trainbench::inline engine
