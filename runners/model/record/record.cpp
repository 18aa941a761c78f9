#include "runners/model/record/record.hpp"

#include <set>

#include "runners/model/record/record_fields.hpp"
#include "runners/model/record/upgrade.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline schema {
namespace {

void check_times(const CaseResult& result, const Launches& launches) {
  for (const auto& launch : launches) {
    if (launch.empty()) throw InputError("case {} has a launch with no sample", result.id);
    for (const double seconds : launch) {
      if (seconds <= 0) {
        throw InputError("times must be above 0; case {} has {}", result.id, seconds);
      }
    }
  }
}

}  // namespace

Record record_from(const JsonIn& json) {
  if (json.contains("format") && json["format"] != record_format) {
    throw InputError("this bench reads format {} and the file has format {}; update bench",
                     record_format, json["format"].dump());
  }
  auto record = json_as<Record>(json);
  std::set<std::string_view> ids;
  for (auto* results : {&record.cases, &record.pending}) {
    for (auto& result : *results) {
      if (!ids.insert(result.id).second) throw InputError("case {} appears twice", result.id);
      check_times(result, result.launches);
      if (result.base) check_times(result, result.base->launches);
    }
  }
  upgrade(record);
  return record;
}

Record read_record(const std::filesystem::path& path) {
  const auto text = read_file(path);
  try {
    return record_from(parse_json(text));
  } catch (const InputError& error) {
    throw InputError("{} is not a readable record: {}. Restore the file, or make it again",
                     path.string(), error.what());
  }
}

std::string record_text(const Record& record) { return indented(as_json(record)); }

void write_record(const std::filesystem::path& path, const Record& record) {
  write_atomically(path, record_text(record));
}

void append_record(Record& all, Record more) {
  const auto append = [](auto& to, auto& from) { std::ranges::move(from, std::back_inserter(to)); };
  all.wall_seconds += more.wall_seconds;
  all.step_seconds += more.step_seconds;
  all.complete = all.complete && more.complete;
  if (!all.bisection) all.bisection = std::move(more.bisection);
  if (!all.tuning) all.tuning = std::move(more.tuning);
  all.origins.merge(more.origins);
  append(all.cases, more.cases);
  append(all.pending, more.pending);
  append(all.contrasts, more.contrasts);
  append(all.verdicts, more.verdicts);
  append(all.findings, more.findings);
  for (const auto& suite : more.suites) {
    if (std::ranges::count(all.suites, suite.name, &SuiteHeading::name) == 0)
      all.suites.push_back(suite);
  }
  for (const auto& note : more.notes) {
    if (std::ranges::count(all.notes, note) == 0) all.notes.push_back(note);
  }
}

std::string suite_of(std::string_view id) { return std::string(id.substr(0, id.find('/'))); }

}  // namespace trainbench::inline schema
