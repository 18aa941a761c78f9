#include "runners/engine/tune/tune.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "runners/analysis/diagnose/job_causes.hpp"
#include "runners/engine/tune/trial_plan.hpp"
#include "runners/engine/tune/trial_runner.hpp"
#include "runners/output/messages/searches.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::size_t screening_launches = 3;    // A promising lever gets this many launches.
constexpr std::size_t combination_launches = 2;  // Each combination gets this many.
constexpr std::size_t most_confirming = 10;
constexpr double false_recommendations = 0.01;  // The rate applies to each look.
// The machine drifts before an edit is judged, so confidence intervals are widened by this much.
constexpr double drift_of_a_ratio = 0.03;
constexpr double wide_interval = 0.08;
constexpr std::size_t most_combined = 4;
// Each stage has to end by this share of the budget.
constexpr double first_launches_end = 0.55;
constexpr double heats_end = 0.65;
constexpr double finals_end = 0.8;

using Candidates = std::vector<Candidate*>;

double margin_of(const Estimate& estimate) {
  return std::hypot(estimate.margin(0.025), drift_of_a_ratio);
}

bool keeps_the_numbers(const Candidate& candidate) {
  return candidate.failure.empty() && candidate.training && candidate.training->same != false &&
         std::ranges::none_of(candidate.levers, &Suggestion::changes_numerics) &&
         (candidate.training->same == true || candidate.loss_difference.value_or(1) < 1e-3);
}

Candidate untimed(Candidate candidate) {
  candidate.log_ratios.clear();
  return candidate;
}

class Tuner {
 public:
  Tuner(const TuneRequest& request, const ProgressSink& sink)
      : request_(request),
        gain_(-std::log1p(request.threshold)),
        runner_(*request.script, request.target_set, request.steps, sink) {}

  Record run() {
    auto [suggestions, untried] =
        plan_trials(runner_.suggestions(), runner_.plain(), request_.levers);
    tuning_.untried = std::move(untried);
    try_each(suggestions);
    run_heats();
    const auto best_first = winners();
    if (auto chosen = combine(best_first)) {
      confirm(*chosen);
      auto best_alone = untimed(*best_first.front());
      if (tuning_.best.levers.empty() && chosen->levers.size() > 1 && affords(2 * usual_pairs, 1))
        confirm(best_alone);
    }
    for (const auto& candidate : singles_) tuning_.levers.push_back(row_for(candidate));
    std::ranges::stable_sort(tuning_.levers, {},
                             [](const Lever& lever) { return lever.ratio.value_or(HUGE_VAL); });
    auto record = runner_.record();
    record.wall_seconds = Seconds(Clock::now() - start_).count();
    record.outcome = {.headline = tuning_headline(tuning_)};
    record.tuning = tuning_;
    return record;
  }

 private:
  [[nodiscard]] Seconds left_until(double share) const {
    return share * request_.budget - (Clock::now() - start_);
  }
  [[nodiscard]] bool affords(std::size_t candidates, double share) const {
    return left_until(share) > static_cast<double>(candidates + 1) * runner_.launch_time();
  }

  // Levers run one at a time, because a crash or a long compilation would hold the others up.
  void try_each(const std::vector<Suggestion>& suggestions) {
    for (const auto& suggestion : suggestions) {
      if (!singles_.empty() && !affords(1, first_launches_end)) {
        tuning_.untried.push_back({suggestion.name, "the budget ended first"});
        tuning_.notes = {"Some levers were not tried; a larger --budget would reach them."};
        continue;
      }
      auto& candidate = singles_.emplace_back(Candidate{.levers = {suggestion}});
      runner_.run_trials({&candidate}, "trying " + suggestion.name, left_until(heats_end));
    }
  }

  // A single launch is noisy, so the bar starts low and rises with each launch.
  [[nodiscard]] bool has_promise(const Candidate& candidate) const {
    if (!candidate.failure.empty()) return false;
    const auto launches = candidate.log_ratios.size();
    return candidate.estimate().centre < (launches == 1   ? -gain_
                                          : launches == 2 ? gain_ / 4
                                                          : gain_ / 2);
  }

  void run_heats() {
    for (std::size_t heat = 2; heat <= screening_launches; ++heat) {
      Candidates runners;
      for (auto& candidate : singles_) {
        if (candidate.log_ratios.size() + 1 == heat && has_promise(candidate))
          runners.push_back(&candidate);
      }
      if (runners.empty() || !affords(runners.size(), heats_end)) break;
      runner_.run_trials(runners,
                         fmt::format("launch {}, for {}", heat, counted(runners.size(), "lever")),
                         left_until(finals_end));
    }
    for (auto& candidate : singles_) {
      if (candidate.failure.empty() && (is_faster(candidate) || affords(0, heats_end)))
        runner_.check_training(candidate);
    }
  }

  [[nodiscard]] bool is_faster(const Candidate& candidate) const {
    return candidate.failure.empty() && candidate.estimate().centre < gain_ / 2;
  }

  [[nodiscard]] double saving_a_step(const Candidate& candidate) const {
    return -std::expm1(candidate.estimate().centre) * runner_.step_seconds();
  }

  // The trials may hold a rare cost more often than the job does, and no edit saves all of a loop.
  [[nodiscard]] double saving_in(const JobLength& job, const Candidate& candidate) const {
    return std::min(saving_a_step(candidate) * job.steps,
                    -std::expm1(candidate.estimate().centre) * job.loop_seconds);
  }

  // Leaves a note if the job is too short to win back what the levers add to its start.
  bool pays_off(const Candidate& candidate) {
    const double cost = candidate.extra_setup();
    const auto job = cost > 0 ? job_length(runner_.job()) : std::nullopt;
    if (!job || saving_in(*job, candidate) > cost) return true;
    tuning_.notes.push_back(fmt::format(
        "{} shortens a step, but adds {} to the start and saves only {} in this job's {} steps.",
        fmt::join(candidate.names(), " with "), format_seconds(cost),
        format_seconds(saving_in(*job, candidate)), format_count(std::round(job->steps))));
    too_costly_.insert(candidate.names());
    return false;
  }

  void note_gain_for_the_job(const Candidate& candidate) {
    const double cost = candidate.extra_setup();
    const auto& plain = runner_.job();
    if (const auto job = job_length(plain)) {
      const double after = job->seconds - saving_in(*job, candidate) + cost;
      tuning_.notes.push_back(fmt::format(
          "The whole job would take about {} of its time: {} -> {}{}.",
          format_ratio(after / job->seconds), format_seconds(job->seconds), format_seconds(after),
          plain.job_steps > 0 ? "" : ", going by its first steps and its loop's length"));
    }
    if (cost == 0) return;
    tuning_.notes.push_back(fmt::format(
        "The start takes {} longer, which is won back after about {} steps.", format_seconds(cost),
        format_count(std::ceil(cost / saving_a_step(candidate)))));
  }

  [[nodiscard]] Candidates winners() {
    Candidates found;
    for (auto& candidate : singles_) {
      if (is_faster(candidate) && keeps_the_numbers(candidate) && pays_off(candidate))
        found.push_back(&candidate);
    }
    std::ranges::sort(found, {},
                      [](const Candidate* candidate) { return candidate->estimate().centre; });
    found.resize(std::min(found.size(), most_combined));
    return found;
  }

  // Two levers may fix the same thing, or undo each other. So the best one runs beside the best
  // two, the best three and so on, and a lever stays only if it adds to those before it.
  std::optional<Candidate> combine(const Candidates& winners) {
    if (winners.empty()) return std::nullopt;
    std::deque<Candidate> growing;
    std::vector<Suggestion> levers;
    for (const auto* winner : winners) {
      levers.push_back(winner->levers.front());
      growing.push_back({.levers = levers});
    }
    for (std::size_t launch = 1; launch <= combination_launches && growing.size() > 1; ++launch) {
      Candidates runners;
      for (auto& candidate : growing) {
        if (candidate.failure.empty()) runners.push_back(&candidate);
      }
      if (!affords(runners.size(), finals_end)) break;
      runner_.run_trials(runners, fmt::format("combining the winners, launch {}", launch),
                         left_until(finals_end));
    }
    const auto ran = [](const Candidate& candidate) {
      return candidate.failure.empty() && !candidate.log_ratios.empty();
    };
    auto chosen = untimed(*winners.front());
    for (std::size_t i = 1; i < growing.size() && ran(growing[i]) && ran(growing[i - 1]); ++i) {
      const double added = growing[i].estimate().centre - growing[i - 1].estimate().centre;
      if (added >= gain_ / 2) continue;
      chosen.levers.push_back(growing[i].levers.back());
      chosen.training.reset();
    }
    return chosen;
  }

  [[nodiscard]] bool is_proven(const Candidate& candidate) const {
    const auto estimate = candidate.estimate();
    return estimate.centre < gain_ && estimate.centre + estimate.margin(false_recommendations) < 0;
  }

  void confirm(Candidate& candidate) {
    const auto& launches = candidate.log_ratios;
    while (launches.size() < most_confirming &&
           (launches.size() < fewest_pairs + 1 || affords(1, 1))) {
      runner_.run_trials({&candidate},
                         fmt::format("confirming {}, launch {}",
                                     fmt::join(candidate.names(), " and "), launches.size() + 1),
                         left_until(1));
      if (!candidate.failure.empty()) break;
      const auto estimate = candidate.estimate();
      if (launches.size() > fewest_pairs && estimate.centre > gain_ / 2) break;
      if (launches.size() >= usual_pairs && estimate.centre - estimate.margin(0.2) > gain_) break;
      if (launches.size() >= usual_pairs && is_proven(candidate) &&
          margin_of(estimate) < wide_interval)
        break;
    }
    if (candidate.failure.empty() && !candidate.training) runner_.check_training(candidate);
    if (!candidate.failure.empty() || !is_proven(candidate) || !keeps_the_numbers(candidate)) {
      tuning_.notes.push_back(
          fmt::format("{} looked faster, and fresh launches did not confirm it: {}.",
                      fmt::join(candidate.names(), " with "),
                      !candidate.failure.empty() ? "it failed"
                      : is_proven(candidate)
                          ? candidate.training.value().message
                          : fmt::format("{} in {}, where an edit has to gain {} beyond doubt",
                                        format_ratio(std::exp(candidate.estimate().centre)),
                                        counted(launches.size(), "launch", "launches"),
                                        format_percentage(request_.threshold))));
      return;
    }
    if (!pays_off(candidate)) return;
    note_gain_for_the_job(candidate);
    const auto estimate = candidate.estimate();
    tuning_.best = {.levers = candidate.names(),
                    .ratio = std::exp(estimate.centre),
                    .low = std::exp(estimate.centre - margin_of(estimate)),
                    .high = std::exp(estimate.centre + margin_of(estimate)),
                    .launches = std::ssize(launches)};
    // For a single lever, these launches are also the better evidence for its own row.
    for (auto& single : singles_) {
      if (single.names() == candidate.names()) single = candidate;
    }
  }

  [[nodiscard]] LeverResult result_of(const Candidate& candidate) const {
    const auto& best = tuning_.best.levers;
    if (!candidate.failure.empty()) return LeverResult::failed;
    if (std::ranges::count(best, candidate.levers.front().name) > 0)
      return LeverResult::recommended;
    if (candidate.estimate().centre >= gain_ || too_costly_.contains(candidate.names()))
      return LeverResult::no_gain;
    if (!keeps_the_numbers(candidate)) return LeverResult::changes_numbers;
    return best.empty() ? LeverResult::unconfirmed : LeverResult::redundant;
  }

  [[nodiscard]] Lever row_for(const Candidate& candidate) const {
    const auto& suggestion = candidate.levers.front();
    Lever row{.name = suggestion.name,
              .result = result_of(candidate),
              .message = candidate.failure,
              .edit = suggestion.edit,
              .location = suggestion.location,
              .source = suggestion.source};
    if (!candidate.failure.empty()) return row;
    const auto estimate = candidate.estimate();
    row.ratio = std::exp(estimate.centre);
    row.launches = std::ssize(candidate.log_ratios);
    if (row.launches > 1) {
      row.low = std::exp(estimate.centre - margin_of(estimate));
      row.high = std::exp(estimate.centre + margin_of(estimate));
    }
    row.loss_difference = candidate.loss_difference;
    const auto training =
        candidate.training.value_or(TrainingVerdict{.message = "it was not checked"});
    row.message = training.message;
    row.same_training = training.same;
    if (suggestion.changes_numerics && candidate.loss_difference.value_or(0) > 0) {
      row.same_training = false;
      row.message = "it lowers the precision of the arithmetic";
    }
    return row;
  }

  const TuneRequest& request_;
  Clock::time_point start_ = Clock::now();
  double gain_;  // An edit is worthwhile below this log ratio.
  TrialRunner runner_;
  std::deque<Candidate> singles_;
  std::set<std::vector<std::string>> too_costly_;  // These levers start too slowly for the job.
  Tuning tuning_;
};

}  // namespace

Record tune(const TuneRequest& request, const ProgressSink& sink) {
  sink.say(request.script->announcement());
  return Tuner(request, sink).run();
}

}  // namespace trainbench::inline engine
