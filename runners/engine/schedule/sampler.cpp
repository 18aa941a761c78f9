#include "runners/engine/schedule/sampler.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace trainbench::inline engine {
namespace {

// A step or a window of this many seconds is taken once a turn, and may be a launch's only turn.
constexpr double long_step = 1;

std::int64_t steps_in(const std::vector<std::int64_t>& turns) {
  return std::reduce(turns.begin(), turns.end());
}

// Any window of steps is like any other, so it need only last long enough to be timed.
class Windows : public Sampler {
 public:
  explicit Windows(const Prepared& prepared) : prepared_(prepared) {}

  [[nodiscard]] std::int64_t next_turn(CaseRun& case_run, const Turns& turns) const override {
    if (case_run.turns_per_launch == 0 && turns.round == 0) choose_window(case_run, turns);
    const auto window = case_run.result.steps_per_turn;
    const auto round = static_cast<std::int64_t>(turns.round);
    const double lasts = turns.slowest * static_cast<double>(window);
    if (round == 0) return window;
    if (Seconds(lasts) > turns.left) return 0;
    if (!turns.undecided) return round < case_run.turns_per_launch ? window : 0;
    // Another turn costs less than another launch, so an undecided pair goes on for longer.
    if (round < std::min(case_run.turns_per_launch, least_paired_rounds)) return window;
    const bool affordable =
        round < most_paired_rounds &&
        (round < 4 || lasts * static_cast<double>(round) < 4 * case_run.scale().launch_seconds);
    return affordable && turns.undecided() ? window : 0;
  }

 private:
  static constexpr double most_rounds = 12;
  static constexpr double most_stretch = 10;  // The slower side may take this many windows' time.
  static constexpr std::int64_t least_paired_rounds = 6;
  static constexpr std::int64_t most_paired_rounds = 60;

  // The faster side needs a window that is long enough, and the slower one must be able to afford
  // it. A window that the budget has shortened serves for this launch alone.
  void choose_window(CaseRun& case_run, const Turns& turns) const {
    const auto& scale = case_run.scale();
    for (auto window = whole_periods(1, prepared_);;) {
      const auto [fastest, slowest] = turns.trial(window);
      case_run.result.steps_per_turn = window;
      const double lasted = fastest * static_cast<double>(window);
      const auto longer = whole_periods(
          std::min(scale.window_seconds / fastest, most_stretch * scale.window_seconds / slowest),
          prepared_);
      if (lasted >= 0.7 * scale.window_seconds ||
          0.7 * static_cast<double>(longer) <= static_cast<double>(window)) {
        case_run.turns_per_launch =
            static_cast<std::int64_t>(std::clamp(scale.launch_seconds / lasted, 1.0, most_rounds));
        return;
      }
      if (Seconds(slowest * static_cast<double>(longer)) > turns.left) return;
      window = longer;
    }
  }

  const Prepared& prepared_;
};

// Each window is a process of its own, and whatever else the machine does only adds to its time.
class Fastest : public Windows {
 public:
  using Windows::Windows;

  void add_launch(const CaseRun&, const std::vector<Sample>& timings,
                  Measurement& side) const override {
    side.launches.push_back(
        {std::ranges::min(side.turn_seconds.emplace_back(seconds_of(timings)))});
  }
};

// A workload that ends, such as training to an accuracy, chooses its own windows.
class WholeJob : public Sampler {
 public:
  explicit WholeJob(const Prepared& prepared) : prepared_(prepared) {}

  [[nodiscard]] std::int64_t next_turn(CaseRun& case_run, const Turns& turns) const override {
    case_run.result.steps_per_turn = whole_periods(1, prepared_);
    return std::cmp_less(turns.round, prepared_.windows) ? case_run.result.steps_per_turn : 0;
  }

  void add_launch(const CaseRun& case_run, const std::vector<Sample>& timings,
                  Measurement& side) const override {
    Sampler::add_launch(case_run, timings, side);
    side.job_steps = prepared_.windows * side.steps_per_turn;
  }

 private:
  const Prepared& prepared_;
};

// Steps differ, as a script's do, so every launch covers the same ones. Its time is their mean,
// because a median of the turns would hide periodic costs.
class SameStepsSampler : public Sampler {
 public:
  explicit SameStepsSampler(const Prepared& prepared)
      : queue_steps_(std::max<std::int64_t>(1, prepared.queue_steps)) {}

  [[nodiscard]] std::int64_t next_turn(CaseRun& case_run, const Turns& turns) const override {
    if (turns.round < case_run.turns.size()) return case_run.turns[turns.round];
    const auto done = steps_in(case_run.turns);
    const bool follows = case_run.follows && turns.outlook;
    const auto stop = case_run.steps > 0 ? case_run.steps
                      : follows          ? followed_stop(case_run, done, turns)
                                         : next_stop(done, turns);
    if (stop <= done) {
      const bool had_more = follows
                                ? done < usual_stops.back() && turns.outlook->spent < usual_length
                                : next_stop(done, {.slowest = turns.slowest}) > done;
      if (case_run.steps == 0 && had_more) case_run.result.omitted.push_back(Omission::steps);
      case_run.steps = done;
      return 0;
    }
    // Nothing is known of the first step's length. On a device it needs a second to overlap with.
    auto least = std::min<std::int64_t>(queue_steps_, 2);
    auto steps = least;
    if (turns.fastest > 0) {
      const auto lasting = [&](double seconds) {
        return static_cast<std::int64_t>(std::ceil(std::min(seconds / turns.fastest, 1e9)));
      };
      const auto whole =
          case_run.steps > 0 ? case_run.steps : std::max(usual_stops.back(), 2 * done);
      least = std::min(queue_steps_, lasting(long_step));
      steps =
          std::max({std::min(lasting(usual_turn), whole / least_turns), whole / most_turns, least});
    }
    if (stop - done < steps + least) steps = stop - done;
    case_run.result.steps_per_turn = std::max(case_run.result.steps_per_turn, steps);
    return case_run.turns.emplace_back(steps);
  }

  void add_launch(const CaseRun& case_run, const std::vector<Sample>& timings,
                  Measurement& side) const override {
    auto& windows = side.turn_seconds.emplace_back(seconds_of(timings));
    side.turn_steps = case_run.turns;
    const auto& coverage = timings.back().coverage;
    if (!coverage) {
      const double sum =
          std::inner_product(windows.begin(), windows.end(), case_run.turns.begin(), 0.0);
      const auto steps =
          std::reduce(case_run.turns.begin(), case_run.turns.begin() + std::ssize(windows));
      side.launches.push_back({sum / static_cast<double>(steps)});
      return;
    }
    side.launches.push_back({coverage->mean_seconds});
    // A script that ended just after a turn took no step in the next one.
    const auto before_last =
        std::reduce(case_run.turns.begin(), case_run.turns.begin() + std::ssize(windows) - 1);
    if (coverage->steps() <= before_last) {
      windows.pop_back();
    } else if (coverage->ended) {  // Its last turn weighs only as much as the steps that it took.
      side.turn_steps[windows.size() - 1] = coverage->steps() - before_last;
    }
    if (const auto& job = timings.back().job) {
      if (side.job.segments.empty()) {
        for (const auto& sample : timings)
          side.job.memory.push_back(sample.job.value_or(*job).resident_bytes);
      }
      side.job.add_launch(*job);
      side.job.followed = case_run.follows;
    }
    const bool ended = side.coverage && side.coverage->ended;
    if (!side.coverage || coverage->steps() <= side.coverage->steps()) side.coverage = coverage;
    side.coverage->ended |= ended;
    if (side.coverage->ended) side.job_steps = side.coverage->steps();
  }

 private:
  static constexpr double usual_turn = 0.1;
  static constexpr std::int64_t least_turns = 20;
  static constexpr std::int64_t most_turns = 400;
  static constexpr Seconds usual_length{20};
  // Stopping only at round numbers makes two runs cover the same steps, so that they compare.
  static constexpr std::array<std::int64_t, 6> usual_stops{2, 5, 10, 20, 50, 100};

  // The first steps go on as far as those of a script that is not followed.
  static std::int64_t followed_stop(const CaseRun& case_run, std::int64_t done,
                                    const Turns& turns) {
    const bool goes_on =
        done <= case_run.known_end ||
        (Seconds(turns.slowest) < turns.left && follows_further(*turns.outlook, turns.left));
    if (goes_on) return std::numeric_limits<std::int32_t>::max();
    return done < usual_stops.back() && turns.outlook->spent < usual_length ? next_stop(done, turns)
                                                                            : done;
  }

  static std::int64_t next_stop(std::int64_t done, const Turns& turns) {
    const auto* next = std::ranges::upper_bound(usual_stops, done);
    if (next == usual_stops.end()) return done;
    const auto lasting = [&](std::int64_t steps) {
      return Seconds(turns.slowest * static_cast<double>(steps));
    };
    if (done == 1 && lasting(1) > turns.left) return done;
    if (std::ranges::count(usual_stops, done) == 0) return *next;
    return lasting(*next) <= usual_length && lasting(*next - done) <= turns.left ? *next : done;
  }

  std::int64_t queue_steps_;
};

}  // namespace

void Sampler::add_launch(const CaseRun&, const std::vector<Sample>& timings,
                         Measurement& side) const {
  side.launches.push_back(seconds_of(timings));
}

std::unique_ptr<Sampler> sampler_for(const CaseRun& case_run, const Prepared& prepared) {
  if (prepared.windows > 0) return std::make_unique<WholeJob>(prepared);
  if (case_run.repeats_steps()) return std::make_unique<SameStepsSampler>(prepared);
  if (case_run.suite->sampling == Sampling::fastest) return std::make_unique<Fastest>(prepared);
  return std::make_unique<Windows>(prepared);
}

std::vector<double> seconds_of(const std::vector<Sample>& timings) {
  std::vector<double> seconds(timings.size());
  std::ranges::transform(timings, seconds.begin(), &Sample::seconds);
  return seconds;
}

std::int64_t whole_periods(double steps, const Prepared& prepared) {
  constexpr double longest = 1e7;
  const auto wanted =
      std::max<std::int64_t>(std::llround(std::min(steps, longest)), prepared.min_steps);
  return (wanted + prepared.period - 1) / prepared.period * prepared.period;
}

void fix_steps(CaseRun& case_run) {
  if (!case_run.result.coverage || case_run.turns.empty()) return;
  // A job that is followed needs the turn in which it ends, and its two sides may end apart.
  if (case_run.result.job.followed) return;
  case_run.steps = std::min(case_run.result.coverage->steps(), steps_in(case_run.turns));
  while (steps_in(case_run.turns) - case_run.turns.back() >= case_run.steps)
    case_run.turns.pop_back();
  case_run.turns.back() -= steps_in(case_run.turns) - case_run.steps;
  case_run.result.turn_steps = case_run.turns;
}

}  // namespace trainbench::inline engine
