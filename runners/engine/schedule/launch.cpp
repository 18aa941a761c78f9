#include "runners/engine/schedule/launch.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runners/engine/schedule/sampler.hpp"

namespace trainbench::inline engine {

// A slot collects the samples of one side of one case, until commit() adds them to the result.
struct Launch::Slot {
  CaseRun* case_run;
  Arm arm;
  Prepared prepared;
  std::vector<Sample> timings;
  double peak_rss_bytes = 0;
  std::vector<Rank> ranks;  // Their times cover all steps so far.
  std::optional<TrainingTrace> training;
  Seconds in_turns{};

  [[nodiscard]] Pool::Key worker() const { return Pool::key_of(*case_run, arm); }
  [[nodiscard]] bool is_in_play() const {
    return case_run->result.status == Status::ok && case_run->side(arm) != nullptr;
  }
  [[nodiscard]] bool has_ended() const {
    return !timings.empty() && timings.back().coverage && timings.back().coverage->ended;
  }
  [[nodiscard]] double typical_step() const {
    const auto& coverage = timings.back().coverage;
    return coverage ? coverage->mean_seconds : median(seconds_of(timings));
  }
  void commit() const;
};

namespace {

// Short of memory, cuDNN silently picks a slower algorithm, so the last to prepare would lose.
constexpr double most_shared_fill = 0.8;
// Training amplifies rounding, so later steps would add little but longer perturbed runs.
constexpr std::int64_t steps_of_training_check = 101;

void add_outlook(std::optional<Outlook>& outlook, const JobProgress& job, Seconds spent) {
  auto& all = outlook ? *outlook : outlook.emplace();
  all.spent = std::max(all.spent, spent);
  all.awaits_segment |= !job.unreached.empty();
  if (job.share > 0) all.length = std::max(all.length.value_or(spent), spent / *job.share);
}

// The ranks' times become the mean over launches. The rest stays as the profile gave it.
void add_ranks(Measurement& side, const std::vector<Rank>& ranks) {
  if (ranks.empty()) return;
  if (side.ranks.size() != ranks.size()) side.ranks = ranks;
  const auto launches = static_cast<double>(side.launches.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    for (const auto time : {&Rank::seconds, &Rank::communication_seconds})
      side.ranks[i].*time += (ranks[i].*time - side.ranks[i].*time) / launches;
  }
}

void add_counters(Measurement& result, const std::vector<Sample>& timings) {
  for (const auto& reading : timings.back().counters) {
    auto& series = result.series[{MetricKind::counter, reading.name}];
    std::tie(series.value, series.better, series.threshold) =
        std::tie(reading.value, reading.better, reading.threshold);
    series.launches.push_back(reading.value);
    if (result.launches.size() > 1) continue;
    for (const auto& sample : timings) {
      const auto earlier = std::ranges::find(sample.counters, reading.name, &Counter::name);
      if (earlier != sample.counters.end()) series.curve.push_back(earlier->value);
    }
  }
}

// A counter is read after a case's last turn, and may depend on how many steps came before it.
bool has_gated_counter(const std::vector<Sample>& timings) {
  return !timings.empty() && std::ranges::any_of(timings.back().counters, [](const Counter& one) {
    return one.better != Better::neither;
  });
}

}  // namespace

void Launch::Slot::commit() const {
  auto& side = case_run->measurement(arm);
  side.steps_per_turn = case_run->result.steps_per_turn;
  side.message = prepared.note;
  side.images = prepared.images;
  side.parameters = prepared.parameters;
  side.device_memory = timings.back().device_memory;
  sampler_for(*case_run, prepared)->add_launch(*case_run, timings, side);
  add_counters(side, timings);
  add_ranks(side, ranks);
  if (training) side.training = training;
  auto& warnings = case_run->result.warnings;
  for (const auto& sample : timings) {
    for (const auto& warning : sample.warnings) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    }
  }
  side.series.add(metrics::setup, prepared.setup_seconds);
  side.series.add(metrics::compiling, prepared.compile_seconds);
  side.series.add(metrics::first_step, prepared.first_step_seconds);
  // A process that has ended can no longer be asked for its peak, so it reports that itself.
  const auto job = timings.back().job.value_or(JobProgress{});
  if (peak_rss_bytes > 0 || has_ended())
    side.series.add(metrics::host_memory, std::max(peak_rss_bytes, job.peak_bytes));
  side.series.add(metrics::device_memory, job.peak_device_bytes);
  std::vector<double> on_device;
  on_device.reserve(timings.size());
  for (const auto& sample : timings) on_device.push_back(sample.device_seconds.value_or(0));
  side.series.add(metrics::device_time, median(on_device));
}

Launch::Launch(CaseRuns case_runs, Pool& pool, const LaunchOptions& options, Seconds allowance,
               std::function<void(const CaseRun&)> moved)
    : case_runs_(std::move(case_runs)),
      pool_(pool),
      options_(options),
      allowance_(allowance),
      moved_(std::move(moved)),
      number_(case_runs_.front()->result.launches.size()) {
  for (auto* case_run : case_runs_) {
    slots_.push_back({.case_run = case_run, .arm = Arm::head});
    if (case_run->base == nullptr) continue;
    slots_.push_back({.case_run = case_run, .arm = Arm::base});
    if (number_ % 2 == 1) std::iter_swap(slots_.end() - 1, slots_.end() - 2);
  }
  sequential_ = slots_.size() == 1 || std::ranges::any_of(case_runs_, &CaseRun::runs_sequentially);
  // A launch that is already waiting goes first, or it would have to end unused.
  std::ranges::stable_partition(slots_, [&](const Slot& slot) {
    const auto& warm_worker = slot.case_run->side(slot.arm)->warm_worker;
    return sequential_ && warm_worker && warm_worker->is_ready();
  });
}

Launch::~Launch() = default;

// All slots start together and take turns in rounds, so that drift in the machine's speed affects
// them alike. Slots that cannot be live together run one after another instead. The cases are
// copied first and restored after a fault, because launches pair up by index and half of one would
// shift the pairs.
void Launch::run() {
  std::vector<CaseRun> before;
  before.reserve(case_runs_.size());
  for (const auto* case_run : case_runs_) before.push_back(*case_run);
  Slots all(slots_.size());
  std::ranges::transform(slots_, all.begin(), [](Slot& slot) { return &slot; });
  try {
    if (!sequential_) alternate(all);
    for (auto* slot : sequential_ ? all : Slots{}) {
      if (slot->is_in_play()) alternate({slot});
    }
  } catch (...) {
    for (std::size_t i = 0; i < case_runs_.size(); ++i) {
      before[i].estimate = case_runs_[i]->estimate;
      *case_runs_[i] = std::move(before[i]);
    }
    throw;
  }
  for (auto* case_run : case_runs_) {
    case_run->result.ran_sequentially |= sequential_ && slots_.size() > 1;
    fix_steps(*case_run);
  }
}

Reply Launch::ask(Slot& slot, Request request, Seconds expected) {
  request.key = slot.case_run->measurement(slot.arm).key;
  try {
    auto& worker = pool_[slot.worker()];
    auto reply = worker.ask(request, expected);
    if (request.op == Op::sample) slot.ranks = reply.ranks;
    if (reply.training) slot.training = reply.training;
    // Only a stretch has a process to itself, so only its peak RSS belongs to one case.
    if (slot.case_run->repeats_steps())
      slot.peak_rss_bytes = std::max(slot.peak_rss_bytes, worker.peak_bytes());
    return reply;
  } catch (const Fault& fault) {
    throw CaseFault{slot.case_run, slot.arm, fault};
  }
}

// Starts the workers and prepares each slot. If they do not fit together, this throws an
// out-of-memory fault, and the Experiment then retries them one at a time.
void Launch::start(const Slots& slots) {
  const auto crowded = [&] {
    return CaseFault{slots.front()->case_run, Arm::head, {Status::out_of_memory}};
  };
  std::set<Pool::Key> workers;
  for (const auto* slot : slots) workers.insert(slot->worker());
  if (workers.size() > Pool::most_workers) throw crowded();
  // A worker keeps its libraries loaded for the next group. A script keeps its whole model.
  const bool separate = std::ranges::any_of(case_runs_, &CaseRun::runs_sequentially);
  if (separate) pool_.clear();
  pool_.open(workers, number_, separate || case_runs_.front()->repeats_steps());
  for (const auto* slot : slots) {
    if (slot != slots.front() && pool_.is_short_of_memory()) throw crowded();
    try {
      pool_[slot->worker()].handshake();  // The worker is stopped after its handshake.
    } catch (const Fault& fault) {
      throw CaseFault{slot->case_run, slot->arm, fault};
    }
  }
  for (auto* slot : slots) {
    if (slot != slots.front() && pool_.is_short_of_memory()) throw crowded();
    Request request{.op = Op::prepare, .steps = slot->case_run->warm_up};
    if (options_.records_training && number_ == 0 && slot->case_run->repeats_steps())
      request.perturbation = {.steps = slot->case_run->follows ? steps_of_training_check : 0};
    try {
      if (slot->is_in_play()) slot->prepared = ask(*slot, request).prepared.value();
    } catch (const CaseFault& met) {
      if (met.fault.status != Status::skipped) throw;
      met.case_run->fail(met.arm, met.fault);  // A skip leaves the worker fit for the other cases.
    }
    if (slots.size() > 1 && slot->prepared.device_fill > most_shared_fill) throw crowded();
  }
}

// In each round, a case's Sampler chooses a number of steps, and each of its sides takes that many.
void Launch::alternate(Slots slots) {
  start(slots);
  std::erase_if(slots, std::not_fn(&Slot::is_in_play));
  const auto began = Clock::now();
  const auto sides = static_cast<double>(slots.size());
  const auto allowance = allowance_ / static_cast<double>(slots_.size());
  std::vector<Slots> cases;
  for (auto* slot : slots) {
    if (cases.empty() || cases.back().front()->case_run != slot->case_run) cases.emplace_back();
    cases.back().push_back(slot);
  }
  for (std::size_t round = 0; !cases.empty(); ++round) {
    for (auto& own : cases) {
      const auto steps = next_turn(own, round, allowance - (Clock::now() - began) / sides);
      for (auto* slot : own) {
        if (steps > 0 && slot->timings.size() == round && !slot->has_ended())
          take_turn(*slot, steps);
      }
      announce(*own.front()->case_run);
      if (steps == 0 || std::ranges::all_of(own, &Slot::has_ended)) own.clear();
      // The order reverses each round, so that no slot always follows the same one.
      std::ranges::reverse(own);
    }
    std::erase_if(cases, [](const Slots& own) { return own.empty(); });
    std::ranges::reverse(cases);
  }
  for (auto* slot : slots) finish(*slot);
  for (auto* slot : slots) options_.after_turns(*slot->case_run, slot->arm);
}

std::int64_t Launch::next_turn(const Slots& own, std::size_t round, Seconds left) {
  auto& case_run = *own.front()->case_run;
  Turns turns{.round = round, .left = left};
  for (const auto* slot : own) {
    if (slot->timings.empty() || slot->has_ended()) continue;
    // An early step may have compiled, and the latest may have saved a checkpoint.
    const double step = std::min(slot->timings.back().seconds, slot->typical_step());
    turns.slowest = std::max(turns.slowest, step);
    turns.fastest = turns.fastest > 0 ? std::min(turns.fastest, step) : step;
    if (const auto& job = slot->timings.back().job)
      add_outlook(turns.outlook, *job, slot->in_turns);
  }
  if (own.size() > 1 && options_.needs_turns && !has_gated_counter(own.front()->timings)) {
    turns.undecided = [&] { return options_.needs_turns(case_run, pairs_so_far(own)); };
  }
  turns.trial = [&](std::int64_t steps) {
    std::vector<double> seconds;
    for (auto* slot : own) {
      slot->timings.clear();
      take_turn(*slot, steps);
      seconds.push_back(slot->timings.back().seconds);
    }
    return std::ranges::minmax(seconds);
  };
  return sampler_for(case_run, own.front()->prepared)->next_turn(case_run, turns);
}

void Launch::take_turn(Slot& slot, std::int64_t steps) {
  auto& result = slot.case_run->result;
  steps = whole_periods(static_cast<double>(steps), slot.prepared);
  // The time-out is for one step. The rest of a turn gets several times what it should need.
  const double step = !slot.timings.empty()      ? slot.timings.back().seconds
                      : !result.launches.empty() ? result.launches.back().back()
                                                 : slot.prepared.first_step_seconds;
  const Seconds rest(4 * step * static_cast<double>(steps - 1));
  slot.timings.push_back(ask(slot, {.op = Op::sample, .steps = steps}, rest).sample.value());
  // A throttled sample is kept and marked. Dropping them would leave a hot card with no result.
  if (const auto& gpu = slot.case_run->head->gpu)
    add_reading(result.gpu ? *result.gpu : result.gpu.emplace(), gpu->read());
  const Seconds taken(slot.timings.back().seconds * static_cast<double>(steps));
  time_in_steps_ += taken;
  slot.in_turns += taken;
}

void Launch::finish(Slot& slot) {
  if (!slot.has_ended()) ask(slot, {.op = Op::release});
  slot.commit();
  if (auto why = divergence_of(slot.training.value_or(TrainingTrace{})); !why.empty())
    throw CaseFault{slot.case_run, slot.arm, {Status::invalid, std::move(why)}};
}

Pairs Launch::pairs_so_far(const Slots& own) const {
  std::map<Arm, Measurement> sides;
  for (const auto* slot : own) {
    const auto& earlier = slot->case_run->measurement(slot->arm);
    auto& side =
        sides[slot->arm] = {.launches = earlier.launches, .turn_seconds = earlier.turn_seconds};
    sampler_for(*slot->case_run, slot->prepared)->add_launch(*slot->case_run, slot->timings, side);
  }
  return pairs_of(sides[Arm::head], sides[Arm::base]);
}

// The running estimate is over the earlier launches and this one.
void Launch::announce(CaseRun& case_run) {
  std::map<Arm, double> steps;
  for (const auto& slot : slots_) {
    if (slot.case_run != &case_run || slot.timings.empty()) continue;
    const auto& launches = case_run.measurement(slot.arm).launches;
    auto logs = log_medians(LaunchSpan(launches).first(std::min(number_, launches.size())));
    logs.push_back(std::log(slot.typical_step()));
    steps[slot.arm] = std::exp(trimmed_mean(std::move(logs)).centre);
  }
  if (!steps.contains(Arm::head)) return;
  case_run.estimate = format_seconds(steps[Arm::head]) + " a step";
  if (steps.contains(Arm::base))
    case_run.estimate +=
        ", " + format_ratio(steps[Arm::head] / steps[Arm::base]) + " the old code's";
  moved_(case_run);
}

}  // namespace trainbench::inline engine
