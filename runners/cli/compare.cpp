#include "runners/engine/run/compare.hpp"

#include "runners/cli/options.hpp"
#include "runners/cli/registry.hpp"
#include "runners/output/terminal/comparison.hpp"

namespace trainbench::inline cli {

struct CompareOptions {
  std::string before;
  std::string after;
  JudgeOptions gate;
  std::string out;
  bool json = false;
};

int compare_command(const CompareOptions& options) {
  const auto compared =
      compare_files(options.before, options.after, parse_gate(options.gate), options.out);
  if (options.json) {
    fmt::print("{}", record_text(compared));
  } else {
    print_comparison(compared);
  }
  return static_cast<int>(compared.outcome->exit);
}

void register_compare(Registry& registry) {
  auto [app, o] = registry.add<CompareOptions>(
      "compare", "Judge saved results, ours or Google Benchmark's", compare_command);
  option(app, "old", "OLD", o.before, "A file, or a folder with a file for each launch")
      ->required();
  option(app, "new", "NEW", o.after, "The same, for the new code")->required();
  option(app, "--threshold", "PERCENT", o.gate.threshold, "The smallest slowdown that fails");
  option(app, "--drift", "PERCENT", o.gate.drift,
         "Allowance (default: 0 for Google Benchmark's files)");
  app.add_flag("--strict", o.gate.strict, "Exit 3 if anything is inconclusive or left open");
  add_baselines_option(app, o.gate.baselines);
  option(app, "--out", "FILE", o.out, "Save the comparison as a record");
  app.add_flag("--json", o.json, "Print that record and nothing else");
}

}  // namespace trainbench::inline cli
