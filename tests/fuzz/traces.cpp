// Feeds libFuzzer's bytes to the trace reader, and whatever it accepts to everything after it.
#include <sys/mman.h>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/difference.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/traces/trace_files.hpp"
#include "runners/system/files/files.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace trainbench;
  const Descriptor file(memfd_create("trace", 0));
  write_all(file.get(), {bytes, size});
  try {
    static CaseResult earlier;
    const auto result = read_traces(fmt::format("/proc/self/fd/{}", file.get()));
    find_causes(result);
    breakdown(result);
    explain_difference(std::exchange(earlier, result), result);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
