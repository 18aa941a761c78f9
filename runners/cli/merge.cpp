#include "runners/cli/commands.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/run/compare.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"

namespace trainbench::inline cli {

struct MergeOptions {
  std::vector<std::string> records;
  std::string out;
};

int merge_command(const MergeOptions& options) {
  const auto merged = merge_files(options.records, options.out, nearest_baselines());
  print_results(merged);
  print_line("\nRecord: " + options.out);
  return static_cast<int>(merged.outcome->exit);
}

void register_merge(Registry& registry) {
  auto [app, o] =
      registry.add<MergeOptions>("merge", "Join the records of a run's shards", merge_command);
  option(app, "records", "RECORD", o.records, "One for each shard")->required();
  option(app, "--out", "FILE", o.out, "The merged record")->required();
}

}  // namespace trainbench::inline cli
