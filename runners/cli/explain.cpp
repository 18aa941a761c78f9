#include "runners/engine/run/explain.hpp"

#include <algorithm>
#include <ranges>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/difference.hpp"
#include "runners/analysis/diagnose/job_causes.hpp"
#include "runners/analysis/results/other_files.hpp"
#include "runners/analysis/traces/trace_files.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/targets/uploads.hpp"
#include "runners/model/record/record_fields.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/output/messages/remarks.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline cli {

struct ExplainOptions {
  std::string job;
  WorkerOptions worker{.timeout = "2m"};
  std::string record;
  std::vector<std::string> cases;
  std::vector<std::string> axes;
  bool json = false;
};

namespace {

using Cases = std::vector<const CaseResult*>;

constexpr std::ptrdiff_t causes_shown = 3;

// Returns the case with this id, or else every case whose id contains these whole parts.
Cases cases_named(const Record& record, const std::string& name) {
  Cases found;
  for (const auto& result : record.cases) {
    if (result.id == name) return {&result};
    if (name.empty() || ('/' + result.id + '/').find('/' + name + '/') != std::string::npos) {
      found.push_back(&result);
    }
  }
  if (record.cases.empty()) throw InputError("the record holds no finished case to explain");
  if (found.empty()) {
    throw InputError(
        "the record has no case '{}'; its cases begin {}", name,
        fmt::join(record.cases | std::views::take(8) | std::views::transform(&CaseResult::id),
                  ", "));
  }
  return found;
}

const CaseResult& only_case_named(const Record& record, const std::string& name) {
  const auto found = cases_named(record, name);
  if (found.size() > 1) {
    throw InputError("'{}' fits {} cases, such as {} and {}; give a whole id", name, found.size(),
                     found[0]->id, found[1]->id);
  }
  if (!found[0]->profile) throw InputError("{} has no profile to compare", found[0]->id);
  return *found[0];
}

std::string title(const CaseResult& result) {
  if (result.seconds)
    return fmt::format("{}: {} a step", result.id, format_seconds(*result.seconds));
  return result.status == Status::ok ? result.id : fmt::format("{}: {}", result.id, result.status);
}

std::string stake_in_the_job(const JobCause& cause) {
  if (cause.job_share.value_or(0) <= 0 || cause.finding.kind == FindingKind::compute_bound)
    return {};
  const auto share = format_percentage(*cause.job_share);
  if (cause.is_a_segment) return fmt::format("it takes {} of the job", share);
  return fmt::format("{}, and {} of the job", stake_text(cause.finding), share);
}

void explain_one(const Record& record, const CaseResult& result) {
  print_line(title(result), Tone::heading);
  print_paragraph(result.message, 2);
  for (const auto& warning : result.warnings) print_paragraph(warning, 2, Tone::doubtful);
  if (steps_covered(result) > 0) print_paragraph(metrics_text(result), 2);
  print_paragraph(step_text(result), 2);
  for (const auto& line : job_summary(result)) print_paragraph(line, 2);
  for (const auto& verdict : record.verdicts) {
    if (verdict.id != result.id || verdict.decision != Decision::regressed) continue;
    if (!verdict.explained_by.empty()) continue;
    print_paragraph(fmt::format("regressed in {}:", verdict.metric.name), 2, Tone::bad);
    for (const auto& line : verdict.cause) print_paragraph(line, 4);
  }
  const auto findings = job_causes(result);
  if (!findings.empty()) print_line("");
  for (const auto& cause : findings | std::views::take(causes_shown))
    print_finding(cause.finding, 2, stake_in_the_job(cause));
  for (const auto& cause : findings | std::views::drop(causes_shown)) {
    const auto& finding = cause.finding;
    print_paragraph(
        fmt::format("Also {}{}: {}.", finding.kind, at_location(finding.location), finding.message),
        2);
  }
  if (result.profile && result.profile->counts_only) {
    print_paragraph(
        "Its work was only counted, so its steps have no findings and these times are rough. For a "
        "profile, use bench explain --script, or bench run --no-baseline.",
        2);
  } else if (findings.empty() && result.profile && result.status != Status::invalid) {
    print_paragraph("No one cause stands out. This is where the time goes.", 2);
  }
  if (!findings.empty()) print_line("");
  for (const auto& line : breakdown(result)) print_paragraph(line, 2);
  print_paragraph(what_was_checked(result), 2);
}

Record profile(const ExplainOptions& options) {
  const auto patience = parse_duration(options.worker.timeout, "--timeout");
  Progress progress;
  Record record;
  for (const auto& script : parse_scripts(options.worker, options.axes).own) {
    const auto steps = options.worker.steps;
    record.cases.push_back(
        profile_script(*script, steps, patience, sink_for(progress), steps == 0).result);
  }
  if (const auto uploads = take_upload_note(); !uploads.empty()) progress.say(uploads);
  return record;
}

// In a pair of cases, the second is the reference.
struct Subjects {
  Record record;
  Cases cases;
  bool pair = false;
  std::string caution;
};

Subjects from_traces(const ExplainOptions& options) {
  if (options.cases.size() > 1)
    throw InputError("explain takes at most 2 traces; got {}", options.cases.size() + 1);
  Subjects subjects{.pair = !options.cases.empty()};
  auto& results = subjects.record.cases;
  results.push_back(read_traces(options.record));
  if (subjects.pair) {
    results.push_back(read_traces(options.cases[0]));
    subjects.caution = caution_for(results[0], results[1]);
  }
  for (const auto& result : std::views::reverse(results)) subjects.cases.push_back(&result);
  return subjects;
}

Subjects from_record(Record record, const std::vector<std::string>& names) {
  Subjects subjects{.record = std::move(record), .pair = names.size() == 2};
  const auto& all = subjects.record;
  subjects.cases = subjects.pair
                       ? Cases{&only_case_named(all, names[0]), &only_case_named(all, names[1])}
                       : cases_named(all, names.empty() ? "" : names[0]);
  return subjects;
}

}  // namespace

int explain_command(ExplainOptions options) {
  if (std::string no_output; options.worker.scripts.empty() && options.record.empty())
    take_projects_script(options.job, options.worker, options.axes, no_output);
  if (!options.axes.empty() && options.worker.scripts.empty())
    throw InputError("--axis requires --script");
  if (options.worker.scripts.empty())
    parse_scripts(options.worker, {});  // It rejects a script's flags.
  const bool scripts = !options.worker.scripts.empty();
  if (scripts && !options.record.empty()) {
    throw InputError(
        "--script takes its command in quotes, as 'python train.py', and no RECORD; got '{}' after "
        "it",
        options.record);
  }
  if (options.record.ends_with(".py"))
    throw InputError("{0} is not a record; to explain a script, give --script 'python {0}'",
                     options.record);
  if (options.cases.size() > 2)
    throw InputError("explain takes at most 2 cases; got {}", options.cases.size());
  if (!scripts && options.record.empty())
    throw InputError(
        "explain takes a RECORD, a profiler's TRACE, or --script COMMAND. After `bench init` it "
        "needs none of them");
  refuse_other_tools_file(options.record);
  const bool traces = std::filesystem::is_directory(options.record) || holds_traces(options.record);
  const auto [record, cases, pair, caution] =
      traces ? from_traces(options)
             : from_record(scripts ? profile(options) : read_record(options.record), options.cases);
  const auto difference =
      pair ? explain_difference(*cases[1], *cases[0]) : std::vector<std::string>{};

  const bool crashed = scripts && std::ranges::count(cases, Status::error, &CaseResult::status) > 0;
  const auto exit = crashed ? Exit::could_not_judge : Exit::passed;

  auto in_order = cases;  // The output follows the order of the arguments.
  if (traces) std::ranges::reverse(in_order);
  if (options.json) {
    JsonOut json;
    auto findings = JsonOut::array();
    for (const auto* result : in_order) {
      for (const auto& cause : job_causes(*result)) {
        findings.push_back(as_json(cause.finding));
        findings.back()["job_share"] = as_json(cause.job_share);
      }
      const auto& job = result->job;
      const bool whole = result->job_steps > 0 && !job.segments.empty();
      const auto job_seconds = whole ? std::optional(job.seconds()) : std::nullopt;
      const auto profile = result->profile.value_or(Profile{});
      json["cases"].push_back({{"id", result->id},
                               {"status", as_json(result->status)},
                               {"message", result->message},
                               {"seconds", as_json(result->seconds)},
                               {"step", result->step},
                               {"compile_seconds", as_json(value_of(*result, metrics::compiling))},
                               {"samples", as_json(result->samples)},
                               {"tokens", as_json(result->tokens)},
                               {"resident_bytes", as_json(value_of(*result, metrics::host_memory))},
                               {"setup_seconds", as_json(value_of(*result, metrics::setup))},
                               {"work", as_json(result->work)},
                               {"share_of_matmul_rate", as_json(share_of_matmul_rate(*result))},
                               {"coverage", as_json(result->coverage)},
                               {"segments", as_json(job.segments)},
                               {"job_seconds", as_json(job_seconds)},
                               {"phases", as_json(profile.phases)},
                               {"operators", as_json(profile.operators)},
                               {"functions", as_json(profile.functions)},
                               {"modules", as_json(profile.modules)},
                               {"threads", profile.threads},
                               {"needs", as_json(profile.waste)},
                               {"undisturbed", as_json(profile.undisturbed)},
                               {"device", as_json(profile.device)},
                               {"traced_steps", profile.traced.value_or(Traced{}).steps},
                               {"ranks", as_json(result->ranks)},
                               {"warnings", result->warnings}});
    }
    json["findings"] = std::move(findings);
    if (pair) json["difference"] = difference;
    if (!caution.empty()) json["notes"] = {caution};
    fmt::print("{}", indented(json));
    return static_cast<int>(exit);
  }
  if (pair) {
    print_line(fmt::format("From {} to {}", cases[1]->id, cases[0]->id), Tone::heading);
    print_paragraph(caution, 2, Tone::doubtful);
    if (traces &&
        std::ranges::all_of(cases, [](auto* one) { return one->seconds && traced_device(*one); })) {
      print_paragraph(
          "step, estimated without the profiler: " +
              time_change(without_profiler(*cases[1]).seconds, without_profiler(*cases[0]).seconds),
          2);
    } else if (cases[0]->seconds && cases[1]->seconds) {
      print_paragraph("step: " + time_change(*cases[1]->seconds, *cases[0]->seconds), 2);
    }
    for (const auto& line : difference) print_paragraph(line, 2);
  }
  for (const auto* result : in_order) {
    if (pair || result != cases.front()) print_line("");
    explain_one(record, *result);
  }
  return static_cast<int>(exit);
}

void register_explain(Registry& registry) {
  auto [app, o] = registry.add<ExplainOptions>(
      "explain", "Say why a case or a profiler trace is slow, or how two differ", explain_command);
  option(app, "record", "RECORD|TRACE", o.record,
         "A run's record, a PyTorch profiler trace, or a folder with one for each rank");
  option(app, "cases", "CASE|TRACE", o.cases,
         "One case, or a case and its reference; or a later trace");
  add_script_options(app, o.worker);
  option(app, "--axis", "NAME=V1,V2", o.axes, "Fill {NAME} in the script");
  option(app, "--job", "NAME", o.job, "A script of the project file")
      ->excludes("--script")
      ->excludes("record");
  option(app, "--timeout", "DURATION", o.worker.timeout,
         "For one step of the script; what was seen by then is explained");
  app.add_flag("--json", o.json, "Print JSON");
}

}  // namespace trainbench::inline cli
