#include "runners/run/comparison.hpp"

#include <algorithm>
#include <set>

#include "runners/diagnose/difference.hpp"
#include "runners/diagnose/slowed_line.hpp"
#include "runners/files/digest.hpp"
#include "runners/gate/baselines.hpp"
#include "runners/gate/calibration.hpp"
#include "runners/gate/compare.hpp"
#include "runners/gate/judge_counts.hpp"
#include "runners/gate/same_training.hpp"
#include "runners/run/references.hpp"
#include "runners/schedule/summary.hpp"
#include "runners/text/error.hpp"
#include "runners/text/shell.hpp"

namespace trainbench {
namespace {

// A noisy counter would otherwise take the whole budget of every run.
constexpr std::size_t most_launches_for_a_counter = 16;

bool moved_the_wrong_way(const Verdict& verdict, const Measurement& now) {
  const auto counter = std::ranges::find(now.counters, verdict.metric.name, &Counter::name);
  return counter != now.counters.end() &&
         (verdict.after > verdict.before) == (counter->better == Better::lower);
}

// Today's script has ended. The old one is asked for more, to learn whether it ends there too.
std::int64_t steps_beyond(const Coverage& ended) {
  constexpr double usual_steps = 100;
  constexpr double usual_seconds = 20;
  const auto affordable =
      static_cast<std::int64_t>(std::min(usual_steps, usual_seconds / ended.mean_seconds));
  return std::max(affordable, ended.steps() + 1);
}

}  // namespace

Comparison::Comparison(const RunRequest& request, Part& part, Plan& plan, const Narrator& narrator)
    : request_(request),
      part_(part),
      today_(part.today),
      plan_(plan),
      gate_{.threshold = request.gate.threshold,
            .cases = plan.selected.size() * request.gate.runs,
            .same_training = request.gate.same_training},
      replays_(part.kind, today_, narrator) {
  for (auto& job : plan.jobs) {
    if (job.today != &today_) continue;
    job.steps = request.steps;
    jobs_.emplace_back(job);
  }
  std::map<std::string, const Job*> by_id;
  for (const auto& job : plan.jobs) by_id[job.result.id] = &job;
  for (const auto& contrast : plan.contrasts) {
    if (!by_id.contains(contrast.subject) || !by_id.contains(contrast.reference)) continue;
    contrasted_[contrast.subject].push_back(by_id[contrast.reference]);
    contrasted_[contrast.reference].push_back(by_id[contrast.subject]);
  }
  if (std::holds_alternative<AgainstNothing>(request.against)) return;
  const auto& options = request.gate;
  gate_.policy = read_policy(options.baselines, utc_now().substr(0, 10));
  notes_ = gate_.policy.expired;
  for (const auto& suite : plan.suites) {
    gate_.drift[suite.name] =
        options.drift ? *options.drift
                      : drift_for(options.baselines, today_.origin.environment, suite.name);
  }
  std::visit([&](const auto& against) { open(against, narrator); }, request.against);
  note_environments();
}

const Reference* Comparison::reference_of(const Job& job) const {
  const auto found = references_.find(job.result.id);
  return found == references_.end() ? nullptr : &found->second;
}

// Another machine's baseline lends its counts and promises no cases, unless the user named it.
bool Comparison::promises_cases(const Reference& reference) const {
  return !against_.empty() ||
         reference.origin.environment.machine == today_.origin.environment.machine;
}

void Comparison::describe(Record& frame) const {
  auto& run = frame.run.value();
  if (part_.number == 0) run.against = against_;
  run.against_live_code = live_.has_value();
  run.gaps = gaps_;
  run.reference = digest(run.reference);
  std::set<std::string> baselined(run.baselined.begin(), run.baselined.end());
  for (const auto& [id, reference] : references_) {
    const auto& [before, origin, live] = reference;
    if (!plan_.selected.contains(id)) {
      if (part_.selection.shard == 1 && before.status == Status::ok && promises_cases(reference) &&
          is_selected(before, part_.selection)) {
        frame.verdicts.push_back(judge_vanished(id, gate_));
      }
      continue;
    }
    if (!live) run.reference = digest(run.reference + id + origin.date + before.seal);
    if (!live && (run.baseline_date.empty() || origin.date < run.baseline_date))
      run.baseline_date = origin.date;
    if (origin.environment.machine == today_.origin.environment.machine)
      baselined.insert(suite_of(id));
  }
  run.baselined.assign(baselined.begin(), baselined.end());
}

std::vector<std::string> Comparison::notes() const {
  auto notes = notes_;
  std::ranges::move(replays_.notes(), std::back_inserter(notes));
  return notes;
}

std::vector<std::string> Comparison::idle_rules() const {
  std::vector<const CaseResult*> cases;
  cases.reserve(plan_.jobs.size());
  for (const auto& job : plan_.jobs) cases.push_back(&job.result);
  return gate_.policy.idle_rules(cases, [&] {
    auto ids = BaselineStore(request_.gate.baselines).ids();
    ids.insert(ids.end(), plan_.selected.begin(), plan_.selected.end());
    for (const auto& [id, reference] : references_) ids.push_back(id);
    for (const auto& suite : today_.greeting.suites) {
      for (const auto& [name, scale] : suite.scales) {
        for (const auto& key : expand(suite, name)) ids.push_back(case_id(suite, key.axes));
      }
    }
    return ids;
  });
}

std::optional<Inspection> Comparison::doubts_about_old_side(Job& job) {
  return live_ ? doubts_about_live(job) : replays_.examine(job);
}

// Even if today's code has failed: whether the old code runs decides what that failure means.
std::optional<Inspection> Comparison::doubts_about_live(Job& job) const {
  if (job.old == nullptr) return std::nullopt;
  if (const auto file = part_.kind.borrowed_from_today(*job.old)) {
    job.lose_old_side({Status::error, "it loads " + *file});
    return std::nullopt;
  }
  if (job.old_inspected) return std::nullopt;
  const auto coverage = job.result.profile ? job.result.profile->coverage : std::nullopt;
  if (!coverage || !coverage->ended) return Inspection{.checks = true, .steps = job.steps};
  return Inspection{.checks = true,
                    .steps = request_.steps > 0 ? request_.steps : steps_beyond(*coverage)};
}

std::size_t Comparison::planned_launches(const Job& job) const {
  return job.old != nullptr ? usual_pairs : job.scale().launches;
}

bool Comparison::time_is_undecided(const Job& job) const {
  return undecided(pairs_of(job.result, job.result.old.value()), gate_.time_rule(job.result.id));
}

// A contrast has an interval of its own, which two launches would leave too wide to read.
bool Comparison::is_measured_well_enough(const Job& job) const {
  if (!has_exact_counters(job.result)) return false;  // this record may become a baseline
  const bool few = std::ssize(job.result.launches) < job.scale().least_launches;
  if (const auto ends = contrasted_.find(job.result.id); ends != contrasted_.end()) {
    const auto clear = [&](const Job* other) { return is_clear(job.result, other->result); };
    if (few || !std::ranges::all_of(ends->second, clear)) return false;
  }
  if (job.old != nullptr) return !time_is_undecided(job);
  const auto* reference = reference_of(job);
  const bool stored = reference != nullptr &&
                      reference->origin.environment.machine == today_.origin.environment.machine;
  return !few && !stored && is_steady(job.result);
}

bool Comparison::is_settled(const Job& job) const {
  if (!is_measured_well_enough(job)) return false;
  if (job.old == nullptr) return true;
  return std::ranges::all_of(verdicts(job), [](const Verdict& verdict) {
    return verdict.ruling == Ruling::unchanged || !verdict.muted.empty();
  });
}

Referee::Need Comparison::further_launch(const Job& job) const {
  const auto launches = job.result.launches.size();
  auto gated = verdicts(job);
  std::erase_if(gated, [](const Verdict& verdict) { return !verdict.muted.empty(); });
  if (launches < usual_pairs) {
    const auto alarming = [](const Verdict& verdict) {
      return verdict.ruling == Ruling::inconclusive && verdict.alarming;
    };
    return std::ranges::any_of(gated, alarming) ? Referee::Need::regardless
                                                : Referee::Need::nothing;
  }
  if (job.old == nullptr || launches >= most_pairs) return Referee::Need::nothing;
  const auto worth_a_look = [&](const Verdict& verdict) {
    if (verdict.metric.kind == MetricKind::time)
      return verdict.evidence == Evidence::paired && time_is_undecided(job);
    if (verdict.ruling != Ruling::inconclusive) return false;
    return verdict.metric.kind == MetricKind::figure ||
           (verdict.metric.kind == MetricKind::counter && launches < most_launches_for_a_counter &&
            moved_the_wrong_way(verdict, job.result));
  };
  return std::ranges::any_of(gated, worth_a_look) ? Referee::Need::if_time_allows
                                                  : Referee::Need::nothing;
}

bool Comparison::wants_recount(const Job& job) const {
  return needs_recount(job.result, verdicts(job));
}

std::optional<double> Comparison::wants_twin(const Job& job) const {
  const auto* reference = reference_of(job);
  return reference == nullptr ? std::nullopt
                              : twin_needed(job.result, training_of(*reference, job.result));
}

std::vector<Verdict> Comparison::verdicts(const Job& job) const {
  return judge(job.result, today_.origin.environment, reference_of(job), gate_);
}

std::vector<Verdict> Comparison::conclude(Job& job) const {
  add_remarks(job.result, today_.origin.environment, reference_of(job), gate_);
  auto all = verdicts(job);
  std::optional<double> time_ratio;
  for (auto& verdict : all) {
    if (verdict.metric.kind == MetricKind::time) time_ratio = verdict.ratio;
    if (verdict.ruling != Ruling::regressed) continue;
    const auto& reference = *reference_of(job);
    verdict.reference_commit = reference.origin.commit;
    if (verdict.metric.kind != MetricKind::figure && verdict.metric.kind != MetricKind::training) {
      const auto& before = figures_of(reference, job.result);
      verdict.cause = explain_difference(before, job.result, verdict.metric.name, time_ratio);
      if (const auto line = slowed_line(before, job.result, time_ratio))
        verdict.location = line->location;
    }
    update_fingerprint(today_);
    if (const auto packages = changed_packages(reference.origin, today_.origin);
        !packages.empty()) {
      verdict.cause.insert(verdict.cause.begin(),
                           fmt::format("installed packages that it imports have changed: {}",
                                       fmt::join(packages, ", ")));
    }
    const auto& invocation = request_.invocation;
    Words words{invocation.program, "run"};
    std::ranges::move(invocation.job.empty() ? part_.kind.selecting(job.result.key)
                                             : Words{"--job", invocation.job},
                      std::back_inserter(words));
    std::ranges::copy(invocation.repeated, std::back_inserter(words));
    verdict.reproduce = pasteable_command(words);
  }
  return all;
}

}  // namespace trainbench
