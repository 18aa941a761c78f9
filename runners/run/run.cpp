#include "runners/run/run.hpp"

#include <unistd.h>

#include <algorithm>

#include "runners/formats/outputs.hpp"
#include "runners/process/interrupt.hpp"
#include "runners/run/comparisons.hpp"
#include "runners/run/open.hpp"
#include "runners/run/recorder.hpp"
#include "runners/schedule/effort.hpp"
#include "runners/text/error.hpp"
#include "runners/text/shell.hpp"

namespace trainbench {
namespace fs = std::filesystem;
namespace {

Budget budget_for(const RunRequest& request, const Side& today, const Plan& plan) {
  if (request.budget) return {.total = *request.budget, .given = true};
  Budget budget;
  for (const auto& suite : plan.suites) {
    const auto cases = std::ranges::count_if(plan.jobs, [&](const Job& job) {
      return job.today == &today && job.suite->name == suite.name;
    });
    budget.total +=
        usual_budget(suite_named(today.greeting.suites, suite.name), suite.scale, cases);
  }
  budget.total *= static_cast<double>(request.target.kinds.size());
  return budget;
}

Record frame_for(const RunRequest& request, const Side& today, const Plan& plan) {
  RunPlan run{.arguments = request.invocation.arguments,
              .selection = plan.fingerprint,
              .shard = request.selection.shard,
              .shards = request.selection.shards,
              .threshold = request.gate.threshold,
              .drift = request.gate.drift,
              .require = request.gate.require,
              .strict = request.gate.strict};
  std::ranges::transform(run.arguments, run.arguments.begin(), abbreviate_home);
  return {.date = today.origin.date,
          .environment = today.origin.environment,
          .run = run,
          .suites = plan.suites};
}

std::string opening_line(const RunRequest& request, const Side& today, const Plan& plan) {
  const bool chosen =
      request.target.setup.device == "auto" && request.target.kinds.front()->takes_a_device();
  const bool scaled = std::ranges::any_of(plan.suites, &SuiteHeading::has_sizes);
  return fmt::format("Measuring {}{} on {}{}", counted(plan.jobs.size(), "case"),
                     scaled ? " at scale " + request.selection.scale : "",
                     today.origin.environment.device, chosen ? " (chosen by --device auto)" : "");
}

}  // namespace

fs::path new_record_path(const std::string& stem) {
  return fmt::format("results/{}-{}-{}.json", stem, date_in_a_name(utc_now()), getpid());
}

std::vector<fs::path> inputs_of(const Target& target) {
  std::vector<fs::path> inputs;
  for (const auto& kind : target.kinds)
    std::ranges::move(kind->inputs(), std::back_inserter(inputs));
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
  check_output(request.out, Output::record, inputs_of(request.target), request.gate.baselines);
}

SavedRun run(RunRequest request, const Narrator& narrator) {
  std::optional<Record> earlier;
  if (!request.resume.empty()) earlier = read_record(request.resume);
  if (request.out.empty()) request.out = request.resume;
  if (!request.out.empty()) check_record_path(request);

  auto parts = open_parts(request.target, request.selection, narrator);
  auto plan = plan_for(parts);
  const auto& today = parts.front().today;
  if (request.out.empty())
    check_writable(request.out =
                       new_record_path(plan.suites.size() == 1 ? plan.suites[0].name : "run"));
  Recorder recorder(request.out, frame_for(request, today, plan), parts, plan);
  if (earlier) recorder.restore(*earlier, request.resume);
  Comparisons comparison(request, parts, plan, narrator);
  auto& frame = recorder.frame();
  comparison.describe(frame);
  if (earlier) recorder.restore_launches(*earlier);

  narrator.say(opening_line(request, today, plan));
  const double earlier_steps = frame.step_seconds;
  Schedule schedule(
      today.gpu, comparison,
      {.progress = narrator.show,
       .finished = [&](Job& job) { recorder.finished(job, comparison.of(job).conclude(job)); },
       .checkpoint =
           [&] {
             frame.step_seconds = earlier_steps + schedule.time_in_steps().count();
             recorder.note(comparison.notes());
             recorder.checkpoint();
           }});
  try {
    schedule.run(plan.jobs, budget_for(request, today, plan));
  } catch (const Interrupted&) {
    const auto record = recorder.save();
    if (request.invocation.arguments.empty()) throw;  // it is part of another command's work
    narrator.say(fmt::format(
        "Interrupted with {} finished. Go on with: {}", counted(record.cases.size(), "case"),
        pasteable_command({request.invocation.program, "run", "--resume", request.out})));
    throw;
  }
  recorder.note(comparison.notes());
  recorder.note(comparison.idle_rules());
  return {.record = recorder.save(), .path = request.out};
}

}  // namespace trainbench
