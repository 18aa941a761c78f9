#include "runners/output/terminal/verdicts.hpp"

#include <set>

#include "runners/output/messages/remarks.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

Tone tone_of(const Verdict& verdict) {
  if (!verdict.muted.empty()) return Tone::plain;
  switch (verdict.decision) {
    case Decision::regressed:
      return Tone::bad;
    case Decision::improved:
    case Decision::unchanged:
      return Tone::good;
    case Decision::inconclusive:
    case Decision::missing:
      return Tone::doubtful;
    default:
      return Tone::plain;
  }
}

void print_verdict_details(const Record& record) {
  std::map<std::string, std::vector<const Verdict*>> quiet;  // The key is the note.
  std::set<std::pair<std::string_view, std::string_view>> said;
  for (const auto& verdict : record.verdicts) {
    const bool unjudged = verdict.decision == Decision::incomparable && verdict.note.empty();
    if (!verdict.explained_by.empty() || unjudged) continue;
    const bool loud = needs_attention(verdict) && !is_left_open(verdict);
    if (!loud && verdict.metric.is_primary() && (!is_judged(verdict) || verdict.note.empty())) {
      if (!verdict.note.empty()) quiet[verdict.note].push_back(&verdict);
      continue;
    }
    if (!loud && verdict.decision == Decision::unchanged && verdict.note.empty()) continue;
    print_line(fmt::format("{}: {}", verdict.id, verdict_text(verdict)), tone_of(verdict));
    if (!verdict.muted.empty())
      print_paragraph((verdict.accepted ? "accepted: " : "muted: ") + verdict.muted, 4);
    if (!verdict.note.empty()) print_paragraph(verdict.note, 4);
    // A case that regressed in several metrics often did so for one cause.
    for (const auto& line : verdict.cause) {
      if (said.emplace(verdict.id, line).second) print_paragraph(line, 4);
    }
    if (!verdict.reproduce.empty() && said.emplace(verdict.id, verdict.reproduce).second)
      print_line("    reproduce: " + verdict.reproduce);
  }
  for (const auto& [note, verdicts] : quiet) {
    print_paragraph(fmt::format(
        "Time is not gated for {}: {}.",
        verdicts.size() == 1 ? verdicts.front()->id : counted(verdicts.size(), "case"), note));
  }
}

void print_remarks(const Record& record) {
  const auto verdicts = verdicts_by_case(record);
  for (const auto& result : record.cases) {
    const auto remarks = remarks_on(result, verdicts);
    if (!remarks.empty()) print_line(result.id + ", beside its reference:");
    for (const auto& [text, unwelcome, lists_segments] : remarks)
      print_paragraph(text, 4, unwelcome ? Tone::doubtful : Tone::plain);
  }
}

}  // namespace

std::pair<std::string, Tone> verdict_cell(const CaseResult& result, const Verdicts& verdicts) {
  const auto [text, verdict] = standing_of(result, verdicts);
  const bool fine =
      result.status_expected || result.status == Status::ok || result.status == Status::skipped;
  return {text, verdict != nullptr ? tone_of(*verdict) : fine ? Tone::plain : Tone::bad};
}

void print_outcome(const Record& record) {
  print_remarks(record);
  print_verdict_details(record);
  for (const auto& note : record.notes) print_paragraph(note);
  if (!record.outcome) return;
  const auto exit = static_cast<Exit>(record.outcome->exit);
  print_line(record.outcome->headline, exit == Exit::passed   ? Tone::heading
                                       : exit == Exit::failed ? Tone::bad
                                                              : Tone::doubtful);
  for (const auto& problem : record.outcome->problems) print_paragraph(problem, 2);
}

}  // namespace trainbench::inline output
