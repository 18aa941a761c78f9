#include "runners/engine/run/run.hpp"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "runners/engine/run/comparison.hpp"
#include "runners/engine/run/open.hpp"
#include "runners/engine/run/recorder.hpp"
#include "runners/engine/schedule/effort.hpp"
#include "runners/engine/targets/uploads.hpp"
#include "runners/output/formats/outputs.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/process/interrupt.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

Budget budget_for(const RunRequest& request, const Side& head, const Plan& plan,
                  Clock::time_point start) {
  if (request.budget) return {*request.budget, true, start};
  Seconds total{};
  for (const auto& suite : plan.suites) {
    const auto cases = std::ranges::count_if(plan.case_runs, [&](const CaseRun& case_run) {
      return case_run.head == &head && case_run.suite->name == suite.name;
    });
    total += usual_budget(suite_named(head.handshake.suites, suite.name), suite.scale, cases);
  }
  return {total * static_cast<double>(request.target_set.targets.size()), false, Clock::now()};
}

std::string least_work(const RunRequest& request, const Plan& plan) {
  const bool paired =
      std::ranges::any_of(plan.case_runs, [](auto& case_run) { return case_run.base != nullptr; });
  const auto steps = plan.case_runs.empty() ? 0 : plan.case_runs.front().steps;
  return fmt::format(
      "The budget is {}. Even if that is too little, each case is set up once{} and timed for {}.",
      format_seconds(request.budget.value().count()), paired ? " on each side" : "",
      steps > 0 ? counted(steps, "step") : "one turn");
}

void say_what_is_known(const Record& record, const Plan& plan, const ProgressSink& sink) {
  const auto verdicts = verdicts_by_case(record);
  for (const auto& case_run : plan.case_runs) {
    const auto& result = case_run.result;
    if (case_run.finished) {
      sink.say(fmt::format("{}: {}{}", result.id,
                           result.seconds ? format_seconds(*result.seconds) + " a step, " : "",
                           standing_of(result, verdicts).text));
    } else if (!case_run.estimate.empty()) {
      sink.say(fmt::format("{}: {}, so far", result.id, case_run.estimate));
    }
  }
}

Record frame_for(const RunRequest& request, const Side& head, const Plan& plan) {
  RunPlan run{.arguments = request.invocation.arguments,
              .selection = plan.fingerprint,
              .shard = request.selection.shard,
              .shards = request.selection.shards,
              .threshold = request.gate.threshold,
              .drift = request.gate.drift,
              .require = request.gate.require,
              .strict = request.gate.strict};
  std::ranges::transform(run.arguments, run.arguments.begin(), abbreviate_home);
  return {.date = head.origin.date,
          .environment = head.origin.environment,
          .run = run,
          .suites = plan.suites};
}

std::string opening_line(const RunRequest& request, const Side& head, const Plan& plan) {
  const bool chosen = request.target_set.setup.device == "auto" &&
                      request.target_set.targets.front()->takes_a_device();
  const bool scaled = std::ranges::any_of(plan.suites, &SuiteHeading::has_sizes);
  return fmt::format("Measuring {}{} on {}{}", counted(plan.case_runs.size(), "case"),
                     scaled ? " at scale " + request.selection.scale : "",
                     head.origin.environment.device, chosen ? " (chosen by --device auto)" : "");
}

}  // namespace

fs::path new_record_path(const std::string& stem) {
  return fmt::format("results/{}-{}-{}.json", stem, date_in_a_name(utc_now()), getpid());
}

std::vector<fs::path> inputs_of(const TargetSet& target_set) {
  std::vector<fs::path> inputs;
  for (const auto& target : target_set.targets)
    std::ranges::move(target->inputs(), std::back_inserter(inputs));
  return inputs;
}

void check_record_path(const RunRequest& request) {
  if (const auto* against = std::get_if<AgainstBaselines>(&request.against);
      against != nullptr && against->file) {
    std::error_code absent;
    if (fs::equivalent(request.out, *against->file, absent)) {
      throw InputError(
          "--out {} would overwrite a baseline; write elsewhere, and accept a record with `bench "
          "baseline save`",
          request.out.string());
    }
  }
  check_output(request.out, Output::record, inputs_of(request.target_set), request.gate.baselines);
}

SavedRun run(RunRequest request, const ProgressSink& sink) {
  const auto start = Clock::now();
  std::optional<Record> earlier;
  if (!request.resume.empty()) earlier = read_record(request.resume);
  if (request.out.empty()) request.out = request.resume;
  if (!request.out.empty()) check_record_path(request);

  auto parts = open_parts(request.target_set, request.selection, sink);
  for (auto& part : parts)
    part.head.origin.job = request.project.whole_job ? request.invocation.job : "";
  auto plan = plan_for(parts);
  const auto& head = parts.front().head;
  if (request.out.empty())
    check_writable(request.out =
                       new_record_path(plan.suites.size() == 1 ? plan.suites[0].name : "run"));
  Recorder recorder(request.out, frame_for(request, head, plan), parts, plan);
  if (earlier) recorder.restore(*earlier, request.resume);
  auto& frame = recorder.frame();
  std::map<const Side*, Comparison> comparisons;
  for (auto& part : parts) {
    comparisons.try_emplace(&part.head, request, part, plan, sink).first->second.describe(frame);
  }
  const auto comparison_of = [&](const CaseRun& case_run) -> Comparison& {
    return comparisons.at(case_run.head);
  };
  const auto take_notes = [&] {
    for (auto& part : parts) recorder.note(comparisons.at(&part.head).notes());
  };
  if (earlier) recorder.restore_launches(*earlier);

  sink.say(opening_line(request, head, plan));
  if (request.budget) sink.say(least_work(request, plan));
  const double earlier_steps = frame.step_seconds;
  Experiment experiment(sink, budget_for(request, head, plan, start));
  Schedule schedule(experiment, comparison_of,
                    {.finished =
                         [&](CaseRun& case_run) {
                           recorder.finished(case_run, comparison_of(case_run).conclude(case_run));
                         },
                     .save_progress =
                         [&] {
                           frame.step_seconds = earlier_steps + experiment.time_in_steps().count();
                           take_notes();
                           recorder.save_progress();
                         }});
  try {
    schedule.run(plan.case_runs);
  } catch (const Interrupted&) {
    const auto record = recorder.save();
    say_what_is_known(record, plan, sink);
    if (request.invocation.arguments.empty()) throw;  // Another command started this run.
    sink.say(fmt::format(
        "Interrupted with {} finished. Go on with: {}", counted(record.cases.size(), "case"),
        pasteable_command({request.invocation.program, "run", "--resume", request.out})));
    throw;
  }
  take_notes();
  recorder.note(comparisons.at(&head).idle_rules());
  if (const auto uploads = take_upload_note(); !uploads.empty()) recorder.note({uploads});
  return {.record = recorder.save(), .path = request.out};
}

}  // namespace trainbench::inline engine
