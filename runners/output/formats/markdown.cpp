#include <algorithm>
#include <cctype>

#include "runners/output/formats/writers.hpp"
#include "runners/output/messages/advice.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/output/messages/remarks.hpp"
#include "runners/output/messages/searches.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

// A comment on GitHub holds 65,536 characters.
constexpr std::size_t part_bytes = 28'000;  // The remarks and the table each get this much.
constexpr std::size_t chapter_bytes = 7'000;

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

std::vector<std::string> remarks(const Record& record, const Verdicts& verdicts) {
  std::vector<const Verdict*> loud;
  for (const auto& verdict : record.verdicts) {
    if (needs_attention(verdict)) loud.push_back(&verdict);
  }
  std::ranges::stable_partition(loud,
                                [](const Verdict* verdict) { return fails_the_run(*verdict); });
  std::vector<std::string> items;
  for (const auto* verdict : loud) {
    auto& item = items.emplace_back(
        fmt::format("- **{}**: {}\n", escaped(verdict->id), escaped(verdict_text(*verdict))));
    auto lines = verdict->cause;
    lines.insert(lines.end(),
                 {verdict->note, verdict->muted,
                  verdict->reproduce.empty() ? "" : "reproduce: " + verdict->reproduce});
    for (const auto& line : lines) {
      if (!line.empty()) item += fmt::format("  - {}\n", escaped(line));
    }
  }
  auto others = record.outcome.value_or(Outcome{}).problems;
  // The regressions come first among the problems, and are listed above.
  others.erase(others.begin(),
               others.begin() + std::min(std::ssize(others),
                                         std::ranges::count_if(record.verdicts, is_a_finding)));
  others.insert(others.end(), record.notes.begin(), record.notes.end());
  for (const auto& line : others) items.push_back(fmt::format("- {}\n", escaped(line)));
  for (const auto& result : record.cases) {
    if (steps_covered(result) == 0 || result.status != Status::ok) continue;
    auto& item = items.emplace_back(
        fmt::format("- {}: {}\n", escaped(result.id), escaped(metrics_text(result))));
    for (const auto& remark : remarks_on(result, verdicts))
      item += fmt::format("  - {}\n", escaped(remark.text));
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

}  // namespace

std::string markdown_text(const Record& record) {
  const auto verdicts = verdicts_by_case(record);
  std::vector<std::string> rows;
  rows.reserve(record.cases.size());
  for (const auto& result : record.cases) {
    rows.push_back(fmt::format("| {} | {} | {} |\n", escaped(result.id),
                               result.seconds ? format_seconds(*result.seconds) : "",
                               escaped(standing_of(result, verdicts).text)));
  }
  const auto accept = acceptance_advice(record, "record.json");
  return fmt::format("### {}\n\n{}{}{}\n| Case | Time a step | Verdict |\n|---|--:|---|\n{}",
                     escaped(summary_sentence(record)), chapters_text(record),
                     as_many_as_fit(remarks(record, verdicts)),
                     accept ? fmt::format("\nIf this is intended, download this run's record, run "
                                          "`{}`, and commit the file that it writes.\n",
                                          accept->command)
                            : "",
                     as_many_as_fit(rows));
}

}  // namespace trainbench::inline output
