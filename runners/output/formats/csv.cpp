#include <boost/algorithm/string/replace.hpp>

#include "runners/output/formats/writers.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"

namespace trainbench::inline output {
namespace {

// A spreadsheet would run a cell that starts like a formula, quoted or not.
std::string text(std::string_view given) {
  auto cell = redacted(given);
  const auto first = cell.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && std::string_view("=+-@").find(cell[first]) != std::string::npos)
    cell.insert(0, "'");
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  return '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
}

std::string number(const std::optional<double>& value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "";
}

std::string row(const CaseResult& result, const Verdict* verdict, std::string_view status) {
  const auto count = [&](double Work::* figure) {
    return result.work ? number((*result.work).*figure) : "";
  };
  const bool rated = result.seconds && result.images > 0;
  std::vector<std::string> cells{
      text(result.id),
      std::string(status),
      number(result.seconds),
      number(result.low),
      number(result.high),
      rated ? number(static_cast<double>(result.images) / *result.seconds) : "",
      count(&Work::ops),
      count(&Work::flops),
      count(&Work::host_reads),
      count(&Work::peak_bytes),
      text(result.message)};
  if (verdict != nullptr) {
    cells.insert(cells.end(), {text(verdict->metric.name), fmt::to_string(verdict->decision),
                               fmt::to_string(verdict->evidence), number(verdict->ratio),
                               number(verdict->low), number(verdict->high), text(verdict->muted)});
  } else {
    cells.resize(cells.size() + 7);
  }
  return fmt::format("{}\r\n", fmt::join(cells, ","));
}

}  // namespace

std::string csv_text(const Record& record) {
  std::string out =
      "id,status,seconds,seconds_low,seconds_high,images_per_second,ops,flops,host_reads,"
      "peak_bytes,message,metric,verdict,evidence,ratio,low,high,muted\r\n";
  auto verdicts = verdicts_by_case(record);
  for (const auto& result : record.cases) {
    const auto* verdict = standing_of(result, verdicts).verdict;
    const auto [first, last] = verdicts.equal_range(result.id);
    out += row(result, verdict == nullptr && first != last ? first->second : verdict,
               enum_name(result.status));
    verdicts.erase(first, last);
  }
  for (const auto& [id, verdict] : verdicts) out += row({.id = id}, verdict, "");
  return out;
}

}  // namespace trainbench::inline output
