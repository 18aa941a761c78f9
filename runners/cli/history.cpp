#include "runners/analysis/history/history.hpp"

#include "runners/analysis/history/history_fields.hpp"
#include "runners/analysis/results/result_files.hpp"
#include "runners/cli/commands.hpp"
#include "runners/cli/registry.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline cli {

struct HistoryOptions {
  std::vector<std::string> paths;
  std::string threshold = "5%";
  bool json = false;
};

int history_command(const HistoryOptions& options) {
  const double threshold = parse_percentage(options.threshold, "--threshold");
  HistoryIndex index;
  read_each(result_files(options.paths), std::bind_front(&HistoryIndex::add, &index));
  const auto history = index.history(threshold);
  if (options.json) {
    fmt::print("{}", indented(as_json(history)));
    return 0;
  }
  print_line(
      fmt::format("{} in {}, from {:.10} to {:.10}: {}.", counted(history.series.size(), "case"),
                  counted(history.runs.size(), "run"), history.runs.front().date,
                  history.runs.back().date, counted(history.changes.size(), "lasting change")),
      Tone::heading);
  if (history.runs.size() < 6) print_line("A change needs three runs on each side of it.");
  Table table({{"case"}, {"first run after"}, {"time", true}, {"commits"}, {"what changed"}});
  for (const auto& change : history.changes) {
    const bool code = change.kind == ChangeKind::code;
    table.add(
        {change.id, fmt::format("{:.10} (run {})", history.runs[change.index].date, change.index),
         format_ratio(change.ratio), change.commits,
         fmt::format("{}{}{}",
                     !code              ? "a new machine"
                     : change.ratio > 1 ? "slower"
                                        : "faster",
                     change.environment.empty() ? "" : "; ", fmt::join(change.environment, "; "))},
        !code              ? Tone::plain
        : change.ratio > 1 ? Tone::bad
                           : Tone::good);
  }
  table.print();
  return 0;
}

void register_history(Registry& registry) {
  auto [app, o] = registry.add<HistoryOptions>(
      "history", "Find the lasting changes in many results", history_command);
  option(app, "paths", "PATH", o.paths, "Result files, or folders of them")->required();
  option(app, "--threshold", "PERCENT", o.threshold, "The smallest change to report");
  app.add_flag("--json", o.json, "Print JSON");
}

}  // namespace trainbench::inline cli
