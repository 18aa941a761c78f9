// Feeds libFuzzer's bytes to the result readers, and whatever they accept to everything after them.
#include "runners/analysis/gate/compare.hpp"
#include "runners/analysis/history/history.hpp"
#include "runners/analysis/results/result_files.hpp"
#include "runners/output/formats/writers.hpp"
#include "runners/system/text/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace trainbench;
  try {
    const auto record = parse_results({bytes, size});
    const auto compared = compare(record, pool_launches({record, record}, "twice"), {});
    for (const auto write : {markdown_text, junit_text, csv_text, gbench_text, record_text})
      write(compared);
    HistoryIndex index;
    for (int night = 0; night < 6; ++night) index.add("night.json", record);
    std::ignore = index.history(default_change);
    trace_text(record);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
