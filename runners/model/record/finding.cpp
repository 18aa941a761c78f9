#include "runners/model/record/finding.hpp"

#include "runners/system/text/units.hpp"

namespace trainbench::inline schema {

std::string stake_text(const Finding& finding) {
  const auto share = format_percentage(finding.share);
  if (finding.kind == FindingKind::compute_bound)
    return "arithmetic takes " + share + " of the step";
  if (finding.kind == FindingKind::slow_start) return "it takes " + share + " of the job";
  if (finding.share <= 0) return {};
  constexpr std::array leads{"a cure would save about ", "a cure would save up to ", "it takes "};
  return leads.at(static_cast<std::size_t>(finding.stake)) + share + " of the step";
}

}  // namespace trainbench::inline schema
