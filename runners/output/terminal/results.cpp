#include "runners/output/terminal/results.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include "runners/output/messages/remarks.hpp"
#include "runners/output/messages/searches.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/output/terminal/verdicts.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

using Cases = std::vector<const CaseResult*>;

std::string short_id(const std::string& id) { return id.substr(id.find('/') + 1); }

std::string time_text(const std::optional<double>& seconds) {
  return seconds ? format_seconds(*seconds) : "";
}

std::string cell_of(const Measurement& result, const Metric& metric) {
  const auto value = value_of(result, metric);
  return value ? metric.format(*value) : "";
}

void print_cases(const SuiteHeading& suite, const Cases& cases, const Verdicts& verdicts) {
  std::set<std::string> counters;
  std::vector<std::string> labels;
  for (const auto* result : cases) {
    for (const auto& counter : result->series.counters()) counters.insert(counter.metric.name);
    if (!result->label.empty() && std::ranges::count(labels, result->label) == 0) {
      labels.push_back(result->label);
    }
  }
  std::vector<Table::Column> columns{
      {"case"},
      {"time a step", true},
      {"95%", true},
      {"on device", true},
      {suite.timed.empty() ? "images/s" : fmt::format("images/s ({})", suite.timed), true},
      {"samples/s", true},
      {"tokens/s", true},
      {"resident memory", true},
      {"set-up", true},
      {"compiling", true},
      {"first step", true},
      {"whole job", true},
      {"device memory", true}};
  for (const auto& name : counters) columns.push_back({name, true});
  columns.push_back({"verdict"});

  Table table(columns);
  for (const auto* result : cases) {
    const auto& seconds = result->seconds;
    const auto label = std::ranges::find(labels, result->label) - labels.begin() + 1;
    std::vector<std::string> cells{
        short_id(result->id) + (result->label.empty() ? "" : fmt::format(" ({})", label)),
        time_text(seconds),
        !seconds || !result->high      ? ""
        : *result->high > 2 * *seconds ? "wide"
                                       : "±" + format_percentage(*result->high / *seconds - 1),
        cell_of(*result, metrics::device_time),
        seconds && result->images > 0 ? format_count(static_cast<double>(result->images) / *seconds)
                                      : "",
        cell_of(*result, metrics::sample_rate),
        cell_of(*result, metrics::token_rate),
        cell_of(*result, metrics::host_memory),
        cell_of(*result, result->job.segments.empty() ? metrics::setup : metrics::startup),
        value_of(*result, metrics::compiling) > 0 ? cell_of(*result, metrics::compiling) : "",
        cell_of(*result, metrics::first_step),
        has_ended(*result) && !result->job.segments.empty() ? cell_of(*result, metrics::job)
        : seconds && result->job_steps > 0
            ? format_seconds(*seconds * static_cast<double>(result->job_steps))
            : "",
        result->device_memory ? format_bytes(result->device_memory->peak_allocated_bytes)
                              : cell_of(*result, metrics::device_memory)};
    for (const auto& name : counters)
      cells.push_back(cell_of(*result, {MetricKind::counter, name}));
    const auto [verdict, tone] = verdict_cell(*result, verdicts);
    cells.push_back(verdict + (result->warnings.empty() ? "" : "; see the warning"));
    table.add(cells, tone);
  }
  table.print();
  for (std::size_t i = 0; i < labels.size(); ++i)
    print_paragraph(fmt::format("({}) {}", i + 1, labels[i]), 2);
}

// Prints one paragraph for each distinct remark, naming the cases that it is about.
void print_remarks(const Cases& cases) {
  std::map<std::string, std::vector<std::string>> remarks;
  std::set<std::int64_t> sizes;
  for (const auto* result : cases) {
    if (result->parameters) sizes.insert(*result->parameters);
    const auto id = short_id(result->id);
    const auto status = result->status == Status::ok ? "" : fmt::format("{}: ", result->status);
    if (!result->message.empty()) remarks[status + result->message].push_back(id);
    if (!result->step.empty()) remarks[step_text(*result)].push_back(id);
    if (result->coverage)
      remarks["in the last launch, " + coverage_text(*result->coverage)].push_back(id);
    for (const auto& warning : result->warnings) remarks["warning: " + warning].push_back(id);
  }
  if (sizes.size() == 1) {
    print_paragraph(format_count(static_cast<double>(*sizes.begin())) + " parameters", 2);
  }
  for (const auto& [remark, ids] : remarks) {
    const auto who = ids.size() > 2 && ids.size() == cases.size()
                         ? counted(ids.size(), "case")
                         : fmt::format("{}", fmt::join(ids, ", "));
    print_paragraph(fmt::format("{}: {}", who, remark), 2);
  }
}

// Gives "conv=looped over frozen, at batch=4".
std::string contrast_name(const Contrast& contrast) {
  std::vector<std::string> subject;
  std::vector<std::string> reference;
  boost::split(subject, short_id(contrast.subject), boost::is_any_of("/"));
  boost::split(reference, short_id(contrast.reference), boost::is_any_of("/"));
  if (subject.size() != reference.size())
    return short_id(contrast.subject) + " over " + short_id(contrast.reference);
  std::vector<std::string> ours;
  std::vector<std::string> theirs;
  std::vector<std::string> shared;
  for (std::size_t i = 0; i < subject.size(); ++i) {
    (subject[i] == reference[i] ? shared : ours).push_back(subject[i]);
    if (subject[i] != reference[i])
      theirs.push_back(reference[i].substr(reference[i].find('=') + 1));
  }
  return fmt::format("{} over {}{}{}", fmt::join(ours, "/"), fmt::join(theirs, "/"),
                     shared.empty() ? "" : ", at ", fmt::join(shared, "/"));
}

void print_contrasts(const Record& record, const std::string& suite) {
  Table table(
      {{"contrast"}, {"time", true}, {"95% interval"}, {"samples/s", true}, {""}, {"reported"}});
  std::map<std::string_view, double> samples;
  for (const auto& result : record.cases) samples[result.id] = result.samples.value_or(0);
  bool any = false;
  for (const auto& contrast : record.contrasts) {
    if (suite_of(contrast.subject) != suite || !contrast.ratio) continue;
    const auto reported = contrast.reported.value_or(Reported{});
    const double rate =
        samples[contrast.reference] > 0
            ? samples[contrast.subject] / samples[contrast.reference] / *contrast.ratio
            : 0;
    table.add({contrast_name(contrast), format_ratio(*contrast.ratio),
               interval_text(contrast.low, contrast.high), rate > 0 ? format_ratio(rate) : "",
               rate > 0 ? trade_text(*contrast.ratio, rate) : "",
               (reported.ratio ? format_ratio(*reported.ratio) + ": " : "") + reported.text});
    any = true;
  }
  if (any) print_line("");
  table.print();
}

// Compares each case's first finding, and prints the one that accounts for the most time.
void print_leading_finding(const Record& record, const Cases& cases) {
  const Finding* leading = nullptr;
  std::pair most(false, -1.0);
  for (const auto* result : cases) {
    const auto first = std::ranges::find(record.findings, result->id, &Finding::id);
    if (first == record.findings.end() || !result->seconds) continue;
    const std::pair weight(first->kind != FindingKind::compute_bound,
                           first->share * *result->seconds);
    if (weight <= most) continue;
    most = weight;
    leading = &*first;
  }
  if (leading == nullptr) return;
  print_line("");
  print_paragraph("Leading finding, for " + leading->id + ":", 2);
  print_finding(*leading, 4);
}

}  // namespace

std::string environment_line(const Environment& environment) {
  const auto& details = environment.details;
  const auto* const chip = details.contains("gpu") ? "gpu" : "cpu";
  auto line = environment.device;
  if (details.contains(chip)) line += ": " + details.at(chip);
  if (environment.threads > 0) line += ", " + counted(environment.threads, "thread");
  if (!environment.libtorch.empty())
    line += (details.contains("python") ? ", PyTorch " : ", LibTorch ") + environment.libtorch;
  if (details.contains("data")) line += "; data: " + details.at("data");
  return line;
}

void print_finding(const Finding& finding, int indent, const std::string& stake) {
  const auto costs = stake.empty() ? stake_text(finding) : stake;
  const auto rank = finding.rank ? fmt::format(", on rank {}", *finding.rank) : "";
  print_paragraph(fmt::format("{}{}{}{}{}", finding.kind, rank, at_location(finding.location),
                              costs.empty() ? "" : ": ", costs),
                  indent, Tone::heading);
  if (!finding.source.empty()) print_paragraph("> " + finding.source, indent + 2);
  print_paragraph("Evidence: " + finding.message + ".", indent + 2);
  print_paragraph("Remedy: " + finding.remedy, indent + 2);
  if (!finding.lever.empty())
    print_paragraph("To try it on a script: bench tune --lever " + finding.lever, indent + 2);
}

void print_chapters(const Record& record) {
  for (const auto& [heading, items] : chapters_of(record)) {
    print_line("");
    print_paragraph(heading, 0, Tone::heading);
    for (const auto& [title, lines] : items) {
      print_paragraph(title, 2);
      for (const auto& line : lines) print_paragraph(line, 6);
    }
  }
}

void print_results(const Record& record) {
  const auto verdicts = verdicts_by_case(record);
  print_paragraph(environment_line(record.environment));
  for (const auto& suite : record.suites) {
    Cases cases;
    for (const auto& result : record.cases) {
      if (suite_of(result.id) == suite.name) cases.push_back(&result);
    }
    if (cases.empty()) continue;
    print_line("");
    print_paragraph(
        fmt::format("{}{}{}{}", suite.name, suite.has_sizes() ? " (" + suite.scale + ")" : "",
                    suite.question.empty() ? "" : ": ", suite.question),
        0, Tone::heading);
    print_paragraph(suite.note, 2);
    print_line("");
    print_cases(suite, cases, verdicts);
    print_remarks(cases);
    for (const auto* result : cases) {
      auto lines = rank_lines(*result);
      if (!lines.empty()) lines.front() = short_id(result->id) + ": " + lines.front();
      for (const auto& line : lines) print_paragraph(line, 2);
    }
    print_contrasts(record, suite.name);
    print_leading_finding(record, cases);
  }
  print_line("");
  print_outcome(record);
}

}  // namespace trainbench::inline output
