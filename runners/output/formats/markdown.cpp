#include <algorithm>
#include <cctype>

#include "runners/output/formats/writers.hpp"
#include "runners/output/messages/advice.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/output/messages/remarks.hpp"
#include "runners/output/messages/searches.hpp"
#include "runners/output/messages/segments.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

// A comment on GitHub holds 65,536 characters.
constexpr std::size_t part_bytes = 26'000;  // The remarks and the table each get this much.
constexpr std::size_t chapter_bytes = 7'000;
constexpr std::size_t segment_bytes = 4'000;
// The action adds three lines, and a comment on one regression has to fit in 15.
constexpr std::ptrdiff_t lines_for_one_finding = 12;

std::string escaped(std::string_view given) {
  const auto text = redacted(given);
  // A zero-width space after @ keeps GitHub from notifying anyone.
  static const std::map<char, std::string_view> entities{
      {'<', "&lt;"}, {'>', "&gt;"}, {'&', "&amp;"}, {'@', "@&#8203;"}};
  const auto in_word = [&](std::size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (std::string_view(R"(\`*[]|~$#)").find(c) != std::string_view::npos ||
        (c == '_' && !(in_word(i - 1) && in_word(i + 1))))
      out += '\\';
    if (entities.contains(c)) {
      out += entities.at(c);
    } else {
      out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return out;
}

std::string as_many_as_fit(const std::vector<std::string>& items, std::size_t bytes = part_bytes) {
  std::string out;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (out.size() + items[i].size() > bytes)
      return out + fmt::format("\nAnd {} more, which the record holds.\n", items.size() - i);
    out += items[i];
  }
  return out;
}

std::string segments_table(const JobTimes& job) {
  auto heading = fmt::format("| {} |", escaped(job.result->id));
  std::string rule = "|---|";
  auto before = fmt::format("| {} |", job.before_name);
  auto after = fmt::format("| {} |", job.after_name);
  auto columns = job.segments;
  columns.push_back(job.total);
  for (const auto& one : columns) {
    heading += fmt::format(" {} |", one.name);
    rule += "--:|";
    before += fmt::format(" {} |", one.before ? format_seconds(*one.before) : "");
    after += fmt::format(" {0}{1}{0} |", one.regressed ? "**" : "", format_seconds(one.after));
  }
  return fmt::format("{}\n{}\n{}{}\n\n", heading, rule,
                     job.before_name.empty() ? "" : before + "\n", after);
}

std::vector<std::string> problems_and_notes(const Record& record) {
  auto lines = record.outcome.value_or(Outcome{}).problems;
  // The regressions come first among the problems, and their verdicts are shown instead.
  lines.erase(lines.begin(),
              lines.begin() + std::min(std::ssize(lines),
                                       std::ranges::count_if(record.verdicts, is_a_finding)));
  lines.insert(lines.end(), record.notes.begin(), record.notes.end());
  return lines;
}

std::vector<std::string> remarks(const Record& record, const Verdicts& verdicts) {
  std::vector<const Verdict*> loud;
  for (const auto& verdict : record.verdicts) {
    if (needs_attention(verdict)) loud.push_back(&verdict);
  }
  std::ranges::stable_partition(loud,
                                [](const Verdict* verdict) { return fails_the_run(*verdict); });
  std::vector<std::string> items;
  const Verdict* previous = nullptr;
  for (const auto* verdict : loud) {
    auto& item = items.emplace_back(
        fmt::format("- **{}**: {}\n", escaped(verdict->id), escaped(verdict_text(*verdict))));
    // One accepted change moves several metrics, and its cause and its reason are given once.
    const auto* before = std::exchange(previous, verdict);
    if (before != nullptr && !verdict->muted.empty() && before->id == verdict->id &&
        before->muted == verdict->muted)
      continue;
    auto lines = verdict->cause;
    lines.insert(lines.end(),
                 {verdict->note, verdict->muted.empty() ? "" : "reason: " + verdict->muted,
                  verdict->reproduce.empty() ? "" : "reproduce: " + verdict->reproduce});
    for (const auto& line : lines) {
      if (!line.empty()) item += fmt::format("  - {}\n", escaped(line));
    }
  }
  for (const auto& line : problems_and_notes(record))
    items.push_back(fmt::format("- {}\n", escaped(line)));
  for (const auto& result : record.cases) {
    if (steps_covered(result) == 0 || result.status != Status::ok) continue;
    auto& item = items.emplace_back(
        fmt::format("- {}: {}\n", escaped(result.id), escaped(metrics_text(result))));
    for (const auto& remark : remarks_on(result, verdicts)) {
      if (!remark.lists_segments) item += fmt::format("  - {}\n", escaped(remark.text));
    }
  }
  return items;
}

std::string chapters_text(const Record& record) {
  std::vector<std::string> parts;
  for (const auto& [heading, items] : chapters_of(record)) {
    if (heading != summary_sentence(record))
      parts.push_back(fmt::format("#### {}\n\n", escaped(heading)));
    for (const auto& [title, lines] : items) {
      auto& item = parts.emplace_back(fmt::format("- {}\n", escaped(title)));
      for (const auto& line : lines) item += fmt::format("  - {}\n", escaped(line));
    }
    parts.emplace_back("\n");
  }
  return parts.empty() ? "" : as_many_as_fit(parts, chapter_bytes) + "#### The measurements\n\n";
}

std::string acceptance_text(const Advice& accept) {
  return fmt::format(
      "If this is intended, download this run's record, run `{}`, and commit the file that it "
      "writes.",
      accept.command);
}

// Returns what a reader must still hear of, when the comment is about one finding.
std::vector<std::string> asides(const Record& record, const Verdict& finding) {
  auto lines = problems_and_notes(record);
  for (const auto& verdict : record.verdicts) {
    if (&verdict != &finding && needs_attention(verdict))
      lines.push_back(fmt::format("{}: {}", verdict.id, verdict_text(verdict)));
  }
  for (const auto& result : record.cases) {
    if (trains_differently(result))
      lines.push_back(result.id + " trains differently: " + result.training_verdict->message);
  }
  for (auto& line : lines) line = escaped(line) + (line.ends_with('.') ? "" : ".");
  return lines;
}

// Returns the short form of the summary, if all that regressed is one thing in one job.
std::optional<std::string> one_finding_text(const Record& record, const std::string& headline,
                                            const std::vector<JobTimes>& jobs) {
  constexpr std::size_t most_asides = 8;
  if (jobs.empty() || std::ranges::count_if(record.verdicts, is_a_finding) != 1 ||
      !chapters_of(record).empty())
    return std::nullopt;
  const auto& finding = *std::ranges::find_if(record.verdicts, is_a_finding);
  const auto others = asides(record, finding);
  if (finding.id != jobs.front().result->id || others.size() > most_asides) return std::nullopt;

  auto details = finding.cause;
  if (!finding.note.empty())
    details.insert(details.begin() + (details.empty() ? 0 : 1), finding.note);
  auto text = headline + segments_table(jobs.front());
  text += fmt::format("- {}{}\n", details.empty() ? "" : "**" + escaped(details.front()) + "**; ",
                      escaped(verdict_text(finding)));
  std::string ending;
  if (!others.empty()) ending += fmt::format("- {}\n", fmt::join(others, " "));
  if (const auto accept = acceptance_advice(record, "record.json"))
    ending += fmt::format("- {}\n", acceptance_text(*accept));
  if (!finding.reproduce.empty())
    ending += fmt::format("- Reproduce: {}\n", escaped(finding.reproduce));

  const auto room = lines_for_one_finding - std::ranges::count(text + ending, '\n');
  for (std::ptrdiff_t i = 1; i <= room && i < std::ssize(details); ++i) {
    const auto left = i == room ? std::ssize(details) - 1 - i : 0;
    text += fmt::format("  - {}{}\n", escaped(details[i]),
                        left == 0 ? "" : fmt::format(" (and {} more in the report)", left));
  }
  text += ending;
  return text.size() <= part_bytes ? std::optional(text) : std::nullopt;
}

}  // namespace

std::string markdown_text(const Record& record) {
  const auto verdicts = verdicts_by_case(record);
  const auto headline = fmt::format("### {}\n\n", escaped(summary_sentence(record)));
  // The cases of a tuning are trials, and its chapter compares them.
  const auto jobs = record.tuning ? std::vector<JobTimes>{} : times_of_jobs(record, verdicts);
  if (auto text = one_finding_text(record, headline, jobs)) return *text;
  std::vector<std::string> tables(jobs.size());
  std::ranges::transform(jobs, tables.begin(), segments_table);
  auto opening = as_many_as_fit(tables, segment_bytes);
  if (!opening.empty() && !opening.ends_with("\n\n")) opening += '\n';
  std::vector<std::string> rows;
  rows.reserve(record.cases.size());
  for (const auto& result : record.cases) {
    rows.push_back(fmt::format("| {} | {} | {} |\n", escaped(result.id),
                               result.seconds ? format_seconds(*result.seconds) : "",
                               escaped(standing_of(result, verdicts).text)));
  }
  const auto accept = acceptance_advice(record, "record.json");
  return fmt::format("{}{}{}{}{}\n| Case | Time a step | Verdict |\n|---|--:|---|\n{}", headline,
                     opening, chapters_text(record), as_many_as_fit(remarks(record, verdicts)),
                     accept ? fmt::format("\n{}\n", acceptance_text(*accept)) : "",
                     as_many_as_fit(rows));
}

}  // namespace trainbench::inline output
