#include <algorithm>
#include <set>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/gate/merge.hpp"
#include "runners/analysis/history/history_fields.hpp"
#include "runners/analysis/results/result_files.hpp"
#include "runners/analysis/traces/trace_files.hpp"
#include "runners/cli/commands.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/checkout/installation.hpp"
#include "runners/model/record/record_fields.hpp"
#include "runners/output/formats/outputs.hpp"
#include "runners/output/messages/advice.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/output/messages/remarks.hpp"
#include "runners/output/messages/searches.hpp"
#include "runners/output/messages/segments.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/process/interrupt.hpp"
#include "runners/system/process/process.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;
namespace {

// Records that share no case are parts of one run, as when each suite is a job of its own.
Record joined(const std::vector<fs::path>& files) {
  NamedRecords parts;
  for (const auto& file : files) parts.emplace_back(file.filename(), read_result_file(file));
  return join(parts);
}

JsonOut segments_for(const JobTimes& job) {
  const auto entry = [](const SegmentTimes& one) {
    const auto side = [](const std::optional<double>& seconds) {
      return JsonOut{{"seconds", seconds.value_or(0)},
                     {"text", seconds ? format_seconds(*seconds) : ""}};
    };
    return JsonOut{{"name", one.name},
                   {"before", side(one.before)},
                   {"after", side(one.after)},
                   {"regressed", one.regressed}};
  };
  JsonOut shown{{"id", job.result->id},
                {"before", job.before_name},
                {"after", job.after_name},
                {"total", entry(job.total)}};
  for (const auto& one : job.segments) shown["segments"].push_back(entry(one));
  return shown;
}

// Returns the record with the terminal's wording for it, so that the Python report decides nothing.
JsonOut page_for(Record record, const std::string& path) {
  const auto verdicts = verdicts_by_case(record);
  JsonOut page{{"summary", summary_sentence(record)}, {"attention", JsonOut::array()}};
  page["jobs"] = JsonOut::array();
  if (!record.tuning) {
    for (const auto& job : times_of_jobs(record, verdicts))
      page["jobs"].push_back(segments_for(job));
  }
  auto standings = JsonOut::array();
  for (auto& result : record.cases) {
    const auto [text, verdict] = standing_of(result, verdicts);
    std::vector remarks{steps_covered(result) > 0 ? metrics_text(result) : ""};
    for (const auto& remark : remarks_on(result, verdicts)) {
      if (!remark.lists_segments) remarks.push_back(remark.text);
    }
    standings.push_back(
        {{"text", text},
         {"remarks", remarks},
         {"attention", has_failed(result) || (verdict != nullptr && needs_attention(*verdict))},
         {"verdict", verdict == nullptr ? "" : enum_name(verdict->decision)},
         {"time", result.seconds ? format_seconds(*result.seconds) : ""},
         {"coverage", result.coverage ? coverage_text(*result.coverage) : ""}});
    if (const auto& full = result.profile) {
      result.profile = Profile{.seconds = full->seconds,
                               .phases = full->phases,
                               .device = traced_device(result) == nullptr
                                             ? std::nullopt
                                             : std::optional(without_profiler(result)),
                               .traced = full->traced};
    }
  }
  for (const auto& verdict : record.verdicts) {
    if (!needs_attention(verdict)) continue;
    auto& entry = page["attention"].emplace_back(as_json(verdict));
    entry["text"] = verdict_text(verdict);
    entry["fails"] = fails_the_run(verdict);
  }
  const auto open = std::ranges::find_if(record.verdicts, is_left_open);
  const auto* worst = worst_regression(record);
  if (worst == nullptr && open != record.verdicts.end()) worst = &*open;
  if (worst != nullptr) {
    page["worst"] = as_json(*worst);
    page["worst"]["text"] = verdict_text(*worst);
  }
  page["advice"] = JsonOut::array();
  for (const auto& [text, command] : advice_for(record, path))
    page["advice"].push_back({{"text", text}, {"command", command}});
  page["chapters"] = JsonOut::array();
  for (const auto& [heading, items] : chapters_of(record)) {
    auto& chapter = page["chapters"].emplace_back(JsonOut{{"heading", heading}});
    for (const auto& [title, lines] : items)
      chapter["entries"].push_back({{"title", title}, {"lines", lines}});
  }
  page["standings"] = std::move(standings);
  page["record"] = as_json(record);
  return page;
}

JsonOut page_for_traces(const std::vector<std::string>& paths) {
  Record record{.outcome = Outcome{}};
  std::vector<std::vector<std::string>> details;
  for (const auto& path : paths) {
    const auto& result = record.cases.emplace_back(read_traces(path));
    std::ranges::move(find_causes(result), std::back_inserter(record.findings));
    details.push_back(breakdown(result));
  }
  auto page = page_for(std::move(record), {});
  page["summary"] = fmt::format("{}, which {} no verdict.", counted(paths.size(), "recording"),
                                paths.size() == 1 ? "is" : "are");
  for (std::size_t i = 0; i < details.size(); ++i) page["standings"][i]["details"] = details[i];
  page["history"] = nullptr;
  return page;
}

// A report is read on other machines too, so it shows no absolute path.
std::string name_for_readers(const fs::path& file) {
  return is_inside(fs::weakly_canonical(file), fs::current_path()) ? fs::proximate(file)
                                                                   : file.filename();
}

JsonOut page_for_records(std::vector<fs::path> files, const std::string& shown) {
  std::optional<History> history;
  if (files.size() > 1) {
    HistoryIndex index;
    read_each(files, std::bind_front(&HistoryIndex::add, &index));
    if (index.repeats_a_case()) {
      history = index.history(default_change);
      files = index.latest_files();
    }
  }
  if (!shown.empty()) files = {shown};
  auto page =
      page_for(joined(files), files.size() == 1 ? name_for_readers(files.front()) : "RECORD");
  page["history"] = as_json(history);
  return page;
}

}  // namespace

std::string write_report(const ReportOptions& options) {
  const auto& paths = options.paths;
  const bool traces = options.record.empty() && std::ranges::all_of(paths, holds_traces);
  const auto files =
      traces ? std::vector<fs::path>(paths.begin(), paths.end()) : result_files(paths);
  auto inputs = files;
  inputs.emplace_back(options.record);
  check_output(options.out, Output::report, inputs, nearest_baselines());
  if (!options.figures.empty()) check_writable(fs::path(options.figures) / "figure");
  const auto page = traces ? page_for_traces(paths) : page_for_records(files, options.record);

  catch_interrupts();
  const ScratchFolder folder;
  const auto& scratch = folder.path();
  write_atomically(scratch / "page.json", indented(page));
  Command draw{
      .argv = {report_python(), "-m", "report", scratch / "page.json", scratch / "page.html"},
      .folder = sources_folder()};
  if (!options.figures.empty())
    draw.argv.insert(draw.argv.end(), {fs::absolute(options.figures), options.figure_format});
  if (const auto drawn = run_to_end(draw); !drawn.ok) {
    throw InputError(
        "{} could not draw the report. It needs matplotlib and Jinja2; TRAINBENCH_PYTHON names "
        "another interpreter. Its last output:\n{}",
        report_python(), drawn.errors);
  }
  write_atomically(options.out, read_file(scratch / "page.html"));
  return page["summary"];
}

int report_command(const ReportOptions& options) {
  print_line("It says: " + write_report(options));
  print_line("Report: " + options.out);
  return 0;
}

void register_report(Registry& registry) {
  auto [app, o] =
      registry.add<ReportOptions>("report", "Write one HTML page with figures", report_command);
  option(app, "paths", "PATH", o.paths,
         "A record or profiler traces; of several records, the latest and its history")
      ->required();
  option(app, "--out", "FILE.html", o.out, "The page")->required();
  option(app, "--record", "FILE", o.record, "Show this one, with the others as history");
  option(app, "--figures", "DIR", o.figures, "Also write each figure as a file");
  option(app, "--figure-format", "svg|png", o.figure_format, "Of those files")
      ->check(CLI::IsMember({"svg", "png"}).description(""));
}

}  // namespace trainbench::inline cli
