#include "runners/output/terminal/comparison.hpp"

#include "runners/output/terminal/verdicts.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {

void print_comparison(const Record& record) {
  const auto verdicts = verdicts_by_case(record);
  Table table({{"case"}, {"old", true}, {"new", true}, {"verdict"}});
  for (const auto& result : record.cases) {
    const auto first = verdicts.lower_bound(result.id);  // A verdict on time comes first.
    const bool timed = first != verdicts.end() && first->first == result.id &&
                       first->second->metric.is_primary() && first->second->before;
    const auto [text, tone] = verdict_cell(result, verdicts);
    table.add({result.id, timed ? format_seconds(*first->second->before) : "",
               result.seconds ? format_seconds(*result.seconds) : "", text},
              tone);
  }
  table.print();
  for (const auto& result : record.cases) {
    if (result.status != Status::ok)
      print_paragraph(fmt::format("{}: {}: {}", result.id, result.status, result.message), 2);
    for (const auto& warning : result.warnings)
      print_paragraph(fmt::format("{}: warning: {}", result.id, warning), 2);
  }
  print_line("");
  print_outcome(record);
}

}  // namespace trainbench::inline output
