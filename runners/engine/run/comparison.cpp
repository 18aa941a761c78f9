#include "runners/engine/run/comparison.hpp"

#include <algorithm>
#include <set>

#include "runners/analysis/diagnose/difference.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/diagnose/job_difference.hpp"
#include "runners/analysis/diagnose/shares.hpp"
#include "runners/analysis/diagnose/slowed_line.hpp"
#include "runners/analysis/gate/baselines.hpp"
#include "runners/analysis/gate/calibration.hpp"
#include "runners/analysis/gate/compare.hpp"
#include "runners/analysis/gate/equal_data.hpp"
#include "runners/analysis/gate/judge_counts.hpp"
#include "runners/analysis/gate/same_training.hpp"
#include "runners/engine/run/launch_needs.hpp"
#include "runners/engine/run/project_thresholds.hpp"
#include "runners/engine/run/references.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

// A baseline that cannot be replayed keeps only the profile that it was saved with.
const Measurement& explained_by(const Reference& reference, const CaseResult& now) {
  const bool profiled_in_this_run = now.base && now.base->status == Status::ok && now.base->profile;
  return profiled_in_this_run ? *now.base : reference_measurement(reference, now);
}

// A step that now runs the model for an evaluation spends its time on the model's old lines. Only
// a sampled stack shows the new line that calls them.
bool newly_evaluates(const Measurement& base, const Measurement& head) {
  return base.profile && head.profile && phase_share(*base.profile, "evaluation") == 0 &&
         phase_share(*head.profile, "evaluation") > noticeable_share;
}

void add_cause(Verdict& verdict, const Measurement& base, const Measurement& head,
               std::optional<double> time_ratio) {
  const auto& metric = verdict.metric;
  const bool of_time = metric.kind == MetricKind::time;
  const bool counted_only = !head.job.segments.empty() && head.profile && head.profile->counts_only;
  if (metric.kind != MetricKind::measured && metric.kind != MetricKind::training &&
      !(of_time && counted_only)) {
    verdict.cause = explain_difference(base, head, metric.name, time_ratio);
    if (const auto line = slowed_line(base, head, time_ratio)) verdict.location = line->location;
  }
  if (!of_time && !metric.spec().gated) return;
  const bool has_a_caller = !head.job.lines.empty() && newly_evaluates(base, head);
  auto [location, lines] = job_difference(base, head, metric, has_a_caller ? "" : verdict.location);
  if (!location.empty()) verdict.location = std::move(location);
  verdict.cause.insert(verdict.cause.begin(), lines.begin(), lines.end());
}

// A line that leaks also takes time to do so, and is still one change.
void fold_time_into_memory(std::vector<Verdict>& verdicts) {
  const auto memory = std::ranges::find(verdicts, Metric(metrics::host_memory), &Verdict::metric);
  if (memory == verdicts.end() || !is_a_finding(*memory) || memory->location.empty()) return;
  for (auto& verdict : verdicts) {
    const bool of_steps = verdict.metric == Metric{} || verdict.metric == metrics::steps;
    if (!of_steps || !is_a_finding(verdict) || verdict.location != memory->location) continue;
    verdict.explained_by = memory->metric.name;
    memory->cause.push_back(verdict.cause.at(0));
  }
}

// A count that rose with the time is shown under it.
void add_evidence(std::vector<Verdict>& verdicts) {
  for (const auto& evidence : verdicts) {
    if (evidence.explained_by.empty() || evidence.metric.kind != MetricKind::count) continue;
    const auto& metric = evidence.metric;
    std::ranges::find(verdicts, Metric{}, &Verdict::metric)
        ->cause.push_back(fmt::format("{} a step: {} -> {}", metric.name,
                                      metric.format(evidence.before.value_or(0)),
                                      metric.format(evidence.after.value_or(0))));
  }
}

}  // namespace

Comparison::Comparison(const RunRequest& request, Part& part, Plan& plan, const ProgressSink& sink)
    : request_(request),
      part_(part),
      head_(part.head),
      plan_(plan),
      gate_{.threshold = request.gate.threshold,
            .cases = plan.selected.size() * request.gate.runs,
            .same_training = request.gate.same_training},
      replays_(part.target, head_, sink) {
  for (auto& case_run : plan.case_runs) {
    if (case_run.head != &head_) continue;
    case_run.steps = request.steps;
    case_run.follows = request.steps == 0 && case_run.result.key.scale != "smoke";
    case_runs_.emplace_back(case_run);
  }
  if (std::holds_alternative<AgainstNothing>(request.against)) return;
  const auto& options = request.gate;
  gate_.policy = read_policy(options.baselines, utc_now().substr(0, 10));
  notes_ = gate_.policy.notes;
  for (const auto& suite : plan.suites) {
    gate_.drift[suite.name] =
        options.drift ? *options.drift
                      : drift_for(options.baselines, head_.origin.environment, suite.name);
    if (const auto deviation =
            launch_deviation_for(options.baselines, head_.origin.environment, suite.name))
      gate_.launch_deviation[suite.name] = *deviation;
  }
  gate_.learnt = options.learnt;
  if (options.drift) {
    for (auto& [key, noise] : gate_.learnt) noise.drift.reset();
  }
  std::visit([&](const auto& against) { open(against, sink); }, request.against);
  add_thresholds(gate_.policy, request.project.thresholds);
  note_environments();
}

const Reference* Comparison::reference_of(const CaseRun& case_run) const {
  const auto found = references_.find(case_run.result.id);
  return found == references_.end() ? nullptr : &found->second;
}

// Another machine's baseline lends its counts and promises no cases, unless the user named it.
bool Comparison::promises_cases(const Reference& reference) const {
  return !against_.empty() ||
         reference.origin.environment.machine == head_.origin.environment.machine;
}

void Comparison::describe(Record& frame) const {
  auto& run = frame.run.value();
  if (part_.number == 0) run.against = against_;
  run.against_live_code = live_.has_value() || !base_commit_.empty();
  run.base_commit = base_commit_;
  run.same_code = same_code_;
  run.gaps = gaps_;
  auto lost = part_.number == 0 && part_.selection.shard == 1 ? lost_ : Settings{};
  run.reference = digest(run.reference);
  std::set<std::string> baselined(run.baselined.begin(), run.baselined.end());
  for (const auto& [id, reference] : references_) {
    const auto& [before, origin, live] = reference;
    if (!plan_.selected.contains(id)) {
      if (part_.selection.shard == 1 && before.status == Status::ok && promises_cases(reference) &&
          is_selected(before, part_.selection)) {
        lost[id] = live ? "the worker no longer has it"
                        : "the worker no longer has it; see `bench baseline rename` and `remove`";
      }
      continue;
    }
    if (!live) run.reference = digest(run.reference + id + origin.date + before.checksum);
    if (!live && (run.baseline_date.empty() || origin.date < run.baseline_date))
      run.baseline_date = origin.date;
    if (origin.environment.machine == head_.origin.environment.machine)
      baselined.insert(suite_of(id));
  }
  run.baselined.assign(baselined.begin(), baselined.end());
  for (const auto& [id, why] : lost) frame.verdicts.push_back(judge_missing_case(id, why, gate_));
}

std::vector<std::string> Comparison::notes() const {
  auto notes = notes_;
  if (!changed_packages_.empty()) {
    notes.push_back(fmt::format("The two sides import different packages (old -> new): {}.",
                                fmt::join(changed_packages_, ", ")));
  }
  const auto learnt = std::ranges::count_if(case_runs_, [&](const CaseRun& case_run) {
    const auto noise = gate_.learnt_of(case_run.result, head_.origin.environment);
    return noise.drift || noise.launch_deviation;
  });
  if (learnt > 0) {
    notes.push_back(
        fmt::format("The noise of {} is learnt from earlier nights.", counted(learnt, "case")));
  }
  std::ranges::move(replays_.notes(), std::back_inserter(notes));
  return notes;
}

std::vector<std::string> Comparison::idle_rules() const {
  std::vector<const CaseResult*> cases;
  cases.reserve(plan_.case_runs.size());
  for (const auto& case_run : plan_.case_runs) cases.push_back(&case_run.result);
  return gate_.policy.idle_rules(cases, [&] {
    auto ids = BaselineStore(request_.gate.baselines).ids();
    ids.insert(ids.end(), plan_.selected.begin(), plan_.selected.end());
    for (const auto& [id, reference] : references_) ids.push_back(id);
    for (const auto& suite : head_.handshake.suites) {
      for (const auto& [name, scale] : suite.scales) {
        for (const auto& key : expand(suite, name)) ids.push_back(case_id(suite, key.axes));
      }
    }
    return ids;
  });
}

std::optional<Inspection> Comparison::next_base_check(CaseRun& case_run) {
  return live_ ? next_live_side_check(case_run) : replays_.examine(case_run);
}

// The base is checked even if the head's has failed, because its result decides what that means.
std::optional<Inspection> Comparison::next_live_side_check(CaseRun& case_run) {
  if (case_run.base == nullptr) return std::nullopt;
  if (const auto file = part_.target.borrowed_from_head(*case_run.base)) {
    case_run.fail(Arm::base, {Status::error, "it loads " + *file});
    fault_of_ours_ = "the old side loads " + *file;
    return std::nullopt;
  }
  return case_run.base_inspected ? std::nullopt : std::optional(Inspection{.checks = true});
}

Rule Comparison::time_rule(const CaseRun& case_run) const {
  return gate_.time_rule(case_run.result, head_.origin.environment);
}

bool Comparison::wants_turns(const CaseRun& case_run, const Pairs& so_far) const {
  return case_run.result.time_gated && gate_.policy.muted(case_run.result.id, "time").empty() &&
         needs_turns(so_far, time_rule(case_run));
}

std::optional<Priority> Comparison::wants_launch(const CaseRun& case_run) const {
  return need_for_a_launch(case_run, verdicts(case_run), time_rule(case_run));
}

bool Comparison::wants_recount(const CaseRun& case_run) const {
  return needs_recount(case_run.result, verdicts(case_run));
}

std::optional<double> Comparison::wants_perturbed_run(const CaseRun& case_run) const {
  const auto* reference = reference_of(case_run);
  if (reference == nullptr) return std::nullopt;
  const auto& before = training_of(*reference, case_run.result);
  const bool on_device = device_type(head_.origin.environment) != "cpu";
  if (on_device && !gate_.same_training && only_weights_drift(case_run.result, before))
    return std::nullopt;
  return perturbation_needed(case_run.result, before);
}

// A case with no reference time is profiled for its findings, and any other only where it
// regressed. Operators explain slower steps, and a sampled stack explains the rest of a job.
std::optional<Explanation> Comparison::wants_profile(const CaseRun& case_run) const {
  const auto all = verdicts(case_run);
  const auto time = std::ranges::find(all, MetricKind::time,
                                      [](const Verdict& verdict) { return verdict.metric.kind; });
  if (time == all.end() || !time->ratio) return Explanation{};
  constexpr std::int64_t most_observed_steps = 200;
  const auto& head = case_run.result;
  const auto leads = [](const Verdict& verdict) {
    return (verdict.decision == Decision::regressed || verdict.alarming) &&
           verdict.explained_by.empty();
  };
  Explanation wanted{.priority = Priority::evidence, .focus = std::nullopt, .of_both_sides = true};
  for (const auto& verdict : all) {
    if (!leads(verdict) || !verdict.metric.spec().gated) continue;
    const bool at_start = verdict.metric == metrics::startup && wanted.sampled_steps != 0;
    wanted.sampled_steps = at_start ? 1 : 0;
  }
  // A step that holds less data, and is no slower, needs no other explanation.
  const bool less_data = head.base && data_ratio(head, *head.base) < 1 &&
                         head.seconds <= 1.1 * head.base->seconds.value_or(0);
  if (leads(*time) && !less_data) {
    const bool even = case_run.base != nullptr && is_spread_evenly(head, head.base.value());
    if (even || steps_covered(head) <= most_observed_steps || case_run.base == nullptr) {
      wanted.focus =
          even || steps_covered(head) > most_observed_steps ? Focus::any_steps : Focus::timed_steps;
    } else {
      wanted.sampled_steps = 0;
    }
    if (head.base && newly_evaluates(*head.base, head)) wanted.sampled_steps = 0;
  }
  const auto lacks_a_trace = [](const Verdict& verdict) {
    return verdict.metric.spec().traced && verdict.not_compared;
  };
  if (!wanted.focus && std::ranges::any_of(all, lacks_a_trace)) wanted.focus = Focus::any_steps;
  return wanted.focus || wanted.sampled_steps ? std::optional(wanted) : std::nullopt;
}

std::vector<Verdict> Comparison::verdicts(const CaseRun& case_run) const {
  return judge(case_run.result, head_.origin.environment, reference_of(case_run), gate_);
}

// The fix for a broken main has to pass. A base that bench could not give its own files or
// packages is no broken main, and a pass beside it would prove nothing.
std::string Comparison::lost_evidence(const CaseRun& case_run) const {
  const auto& base = case_run.result.base;
  if (case_run.result.status != Status::ok || !base) return {};
  if (!has_failed(*base)) return live_ ? part_.target.doubt_about(*live_) : "";
  return live_ && fault_of_ours_.empty() ? part_.target.blame_for(live_->tree, base->message)
                                         : fault_of_ours_;
}

std::vector<Verdict> Comparison::conclude(CaseRun& case_run) {
  add_remarks(case_run.result, head_.origin.environment, reference_of(case_run), gate_);
  auto all = verdicts(case_run);
  if (auto why = lost_evidence(case_run); !why.empty()) {
    std::erase_if(all, [](const Verdict& one) { return one.metric.kind == MetricKind::presence; });
    all.emplace_back(judge_missing_case(case_run.result.id, abbreviate_home(std::move(why)), gate_))
        .not_compared = true;
  }
  update_fingerprint(head_);
  if (live_) {
    update_fingerprint(*live_);
    changed_packages_ = changed_packages(live_->origin, head_.origin);
  }
  std::optional<double> time_ratio;
  for (auto& verdict : all) {
    if (verdict.metric.kind == MetricKind::time) time_ratio = verdict.ratio;
    if (verdict.decision != Decision::regressed) continue;
    const auto& reference = *reference_of(case_run);
    verdict.reference_commit = reference.origin.commit;
    add_cause(verdict, explained_by(reference, case_run.result), case_run.result, time_ratio);
    if (const auto packages =
            live_ ? changed_packages_ : changed_packages(reference.origin, head_.origin);
        !packages.empty()) {
      const bool has_sentence = !verdict.cause.empty() && !case_run.result.job.segments.empty();
      verdict.cause.insert(verdict.cause.begin() + (has_sentence ? 1 : 0),
                           fmt::format("installed packages that it imports have changed: {}",
                                       fmt::join(packages, ", ")));
    }
    const auto& invocation = request_.invocation;
    Argv words{invocation.program, "run"};
    std::ranges::move(invocation.job.empty() ? part_.target.selecting(case_run.result.key)
                                             : Argv{"--job", invocation.job},
                      std::back_inserter(words));
    std::ranges::copy(invocation.repeated, std::back_inserter(words));
    // `bench run` reads no history, and with the calibrated drift it might pass.
    const auto drift = gate_.learnt_of(case_run.result, head_.origin.environment).drift;
    if (drift && verdict.evidence == Evidence::stored)
      words.insert(words.end(), {"--drift", format_percentage(*drift)});
    verdict.reproduce = pasteable_command(words);
  }
  add_evidence(all);
  fold_time_into_memory(all);
  return all;
}

}  // namespace trainbench::inline engine
