#include "runners/analysis/results/result_files.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/registry.hpp"
#include "runners/output/formats/outputs.hpp"
#include "runners/output/formats/writers.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {

struct ExportOptions {
  std::string record;
  std::string format;
  std::string filter;
  std::string out;
};

namespace {

const std::map<std::string, std::pair<Output, std::string (*)(const Record&)>> writers{
    {"markdown", {Output::markdown, markdown_text}},
    {"junit", {Output::junit, junit_text}},
    {"csv", {Output::csv, csv_text}},
    {"gbench", {Output::gbench, gbench_text}},
    {"trace", {Output::trace, trace_text}},
    {"brief", {Output::record, brief_text}}};

}  // namespace

int export_command(const ExportOptions& options) {
  const auto wanted = parse_filter(options.filter);
  const auto [output, write] = writers.at(options.format);
  if (!options.out.empty())
    check_output(options.out, output, {options.record}, nearest_baselines());
  auto record = read_result_file(options.record);
  std::erase_if(record.verdicts, [&](const Verdict& verdict) { return !wanted(verdict.id); });
  std::erase_if(record.cases, [&](const CaseResult& result) { return !wanted(result.id); });
  if (record.cases.empty() && !options.filter.empty())
    throw InputError("no case of {} matches --filter", options.record);
  const auto text = write(record);
  for (const auto& result : record.cases) {
    if (options.format != "trace" || !result.profile || !result.profile->timeline ||
        result.profile->timeline->dropped == 0)
      continue;
    fmt::print(stderr, "The timeline of {} is cut after {} events.\n", shell_word(result.id),
               result.profile->timeline->name.size());
  }
  if (options.out.empty()) {
    fmt::print("{}", text);
  } else {
    write_atomically(options.out, text);
  }
  return 0;
}

void register_export(Registry& registry) {
  auto [app, o] = registry.add<ExportOptions>("export", "Write a record in another tool's format",
                                              export_command);
  option(app, "record", "RECORD", o.record, "A run's record")->required();
  option(app, "--format", "markdown|junit|csv|gbench|trace|brief", o.format,
         "trace is for Perfetto, and brief for a history")
      ->required()
      ->check(
          CLI::IsMember({"markdown", "junit", "csv", "gbench", "trace", "brief"}).description(""));
  option(app, "--filter", "REGEX", o.filter, "Only these cases");
  option(app, "--out", "FILE", o.out, "Default: standard output");
}

}  // namespace trainbench::inline cli
