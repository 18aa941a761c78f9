#include "runners/output/formats/writers.hpp"

namespace trainbench::inline output {

std::string brief_text(const Record& record) {
  auto brief = record;
  for (auto* results : {&brief.cases, &brief.pending}) {
    for (auto& result : *results) {
      result.profile.reset();
      result.job.lines.clear();
      if (result.base) result.base->profile.reset();
    }
  }
  return record_text(brief);
}

}  // namespace trainbench::inline output
