#include "runners/schedule/launch.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runners/machine/host.hpp"
#include "runners/schedule/sampler.hpp"

namespace trainbench {

// One side of one case, during one launch.
struct Launcher::Seat {
  Job* job;
  bool old;
  Pool::Key worker;
  Prepared prepared;
  std::vector<Sample> samples;
  double peak_bytes = 0;
  std::vector<Rank> ranks;  // over all its steps so far

  [[nodiscard]] Measurement& measurement() const { return old ? *job->result.old : job->result; }
  [[nodiscard]] bool has_ended() const {
    return !samples.empty() && samples.back().coverage && samples.back().coverage->ended;
  }
  Reply ask(Pool& pool, Op op, std::int64_t steps = 0, Seconds expected = {});
  void commit() const;
};

struct Launcher::SeatFault {
  Job* job;
  bool old;
  Fault fault;
};

namespace {

constexpr std::size_t most_live_workers = 12;
// Short of memory, cuDNN takes a slower plan without a word, so the last to prepare would lose.
constexpr double most_shared_fill = 0.8;

void note_gpu(CaseResult& result, const GpuState& reading) {
  add_reading(result.gpu ? *result.gpu : result.gpu.emplace(), reading);
}

// Their times become the mean over launches. The rest stays as the profile gave it.
void add_ranks(Measurement& side, const std::vector<Rank>& ranks) {
  if (ranks.empty()) return;
  if (side.ranks.size() != ranks.size()) side.ranks = ranks;
  const auto launches = static_cast<double>(side.launches.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    for (const auto time : {&Rank::seconds, &Rank::communication_seconds})
      side.ranks[i].*time += (ranks[i].*time - side.ranks[i].*time) / launches;
  }
}

void add_counters(Measurement& result, const std::vector<Sample>& samples) {
  const auto named = [&](const Counter& reading) -> Counter& {
    const auto found = std::ranges::find(result.counters, reading.name, &Counter::name);
    return found == result.counters.end() ? result.counters.emplace_back(reading) : *found;
  };
  for (const auto& reading : samples.back().counters)
    named(reading).launches.push_back(reading.value);
  if (result.launches.size() > 1) return;
  for (const auto& sample : samples) {
    for (const auto& reading : sample.counters) named(reading).curve.push_back(reading.value);
  }
  std::erase_if(result.counters, [](const Counter& counter) { return counter.launches.empty(); });
}

}  // namespace

Reply Launcher::Seat::ask(Pool& pool, Op op, std::int64_t steps, Seconds expected) {
  try {
    auto reply = pool[worker].ask({.op = op, .key = measurement().key, .steps = steps}, expected);
    if (op == Op::sample) ranks = reply.ranks;
    // Any other worker holds several cases, so its memory is none of theirs.
    if (job->suite->sampling == Sampling::stretch)
      peak_bytes = std::max(peak_bytes, pool[worker].peak_bytes());
    return reply;
  } catch (const Fault& fault) {
    throw SeatFault{job, old, fault};
  }
}

void Launcher::Seat::commit() const {
  auto& side = measurement();
  side.window = job->result.window;
  side.message = prepared.note;
  side.images = prepared.images;
  side.parameters = prepared.parameters;
  side.device_memory = samples.back().device_memory;
  sampler_for(*job, prepared)->add_launch(samples, side);
  add_counters(side, samples);
  add_ranks(side, ranks);
  if (prepared.compile_seconds > 0) side.compile_seconds = prepared.compile_seconds;
  auto& warnings = job->result.warnings;
  for (const auto& sample : samples) {
    for (const auto& warning : sample.warnings) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    }
  }
  side.setups.push_back(prepared.setup_seconds);
  if (peak_bytes > 0) side.residents.push_back(peak_bytes);
  if (old) return;
  if (prepared.first_step_seconds > 0) job->first_steps.push_back(prepared.first_step_seconds);
  for (const auto& sample : samples) {
    if (sample.device_seconds) job->device_seconds.push_back(*sample.device_seconds);
  }
}

Launcher::Launcher(const std::optional<Gpu>& gpu)
    : gpu_(gpu),
      memory_limit_(available_memory_bytes() / 2),
      max_live_workers_(gpu && gpu->admits_one_process() ? 1 : most_live_workers) {}

void Launcher::launch(const std::vector<Job*>& jobs,
                      const std::function<void(const Job&)>& starting) {
  std::map<std::size_t, std::vector<Job*>> by_group;
  for (auto* job : jobs) by_group[job->group].push_back(job);
  std::vector<std::vector<Job*>> groups;
  for (auto& [number, group] : by_group) {
    std::ranges::shuffle(group, random_);
    groups.push_back(group);
  }
  std::ranges::shuffle(groups, random_);
  if (gpu_) {
    const GpuState before_any_worker{.other_processes = gpu_->processes()};
    for (auto* job : jobs) note_gpu(job->result, before_any_worker);
  }
  Pool pool;
  for (const auto& group : groups) {
    starting(*group.front());
    measure_group(group, pool);
  }
}

// A fault spoils the processes that the group shares, so the others start again without its cause.
void Launcher::measure_group(std::vector<Job*> jobs, Pool& pool) {
  while (!jobs.empty()) {
    std::vector<Seat> seats;
    for (auto* job : jobs) {
      seats.push_back({.job = job, .old = false, .worker = {job->today, job->process}});
      if (job->old == nullptr) continue;
      seats.push_back({.job = job, .old = true, .worker = {job->old, job->process}});
      if (job->result.launches.size() % 2 == 1) std::iter_swap(seats.end() - 1, seats.end() - 2);
    }
    const bool alone = seats.size() == 1 || std::ranges::any_of(jobs, &Job::alone);
    try {
      std::vector<Seat*> together;
      for (auto& seat : seats) {
        together.push_back(&seat);
        if (!alone) continue;
        if (std::ranges::any_of(jobs, &Job::alone)) pool.clear();
        alternate(std::exchange(together, {}), pool);
      }
      if (!together.empty()) alternate(together, pool);
      for (const auto& seat : seats) seat.commit();
      return;
    } catch (const SeatFault& met) {
      pool.clear();
      if (met.job->forgives(met.fault)) continue;
      // A full card has many ways of saying so, and a script may catch the error and say another.
      const bool on_device = device_type(met.job->today->greeting.environment) != "cpu";
      const bool may_be_memory = met.fault.status == Status::out_of_memory ||
                                 (on_device && met.fault.status == Status::error);
      if (may_be_memory && !alone) {
        for (auto* job : jobs) job->alone = true;  // each may fit by itself
      } else if (met.old) {
        met.job->lose_old_side(met.fault);
      } else {
        met.job->fail(met.fault);
        std::erase(jobs, met.job);
      }
    }
  }
}

void Launcher::alternate(const std::vector<Seat*>& seats, Pool& pool) {
  const auto crowded = [&] {
    return SeatFault{seats.front()->job, false, {Status::out_of_memory}};
  };
  std::set<Pool::Key> workers;
  for (const auto* seat : seats) workers.insert(seat->worker);
  if (workers.size() > max_live_workers_) throw crowded();
  pool.keep_only(workers, seats.front()->job->result.launches.size());
  for (const auto* seat : seats) {
    if (seat != seats.front() && pool.resident_bytes() > memory_limit_) throw crowded();
    try {
      pool[seat->worker].greeting();  // which leaves it stopped
    } catch (const Fault& fault) {
      throw SeatFault{seat->job, seat->old, fault};
    }
  }
  for (auto* seat : seats) {
    if (seat != seats.front() && pool.resident_bytes() > memory_limit_) throw crowded();
    seat->prepared = *seat->ask(pool, Op::prepare, seat->job->warm_up).prepared;
    if (seats.size() > 1 && seat->prepared.device_fill > most_shared_fill) throw crowded();
  }
  std::int64_t rounds = 0;
  for (auto* seat : seats) {
    if (seat->job->rounds == 0) choose_window(seats, *seat->job, pool);
    rounds = std::max(rounds, seat->job->rounds);
  }
  // Forwards, then backwards, so that no seat is always the one that follows another.
  auto order = seats;
  for (std::int64_t round = 0; round < rounds; ++round) {
    for (auto* seat : order) {
      if (std::ssize(seat->samples) == round && round < seat->job->rounds && !seat->has_ended())
        take_sample(*seat, pool);
    }
    std::ranges::reverse(order);
  }
  for (auto* seat : seats) {
    if (!seat->has_ended()) seat->ask(pool, Op::release);
  }
}

void Launcher::choose_window(const std::vector<Seat*>& seats, Job& job, Pool& pool) {
  auto own = seats;
  std::erase_if(own, [&](const Seat* seat) { return seat->job != &job; });
  const auto pace = sampler_for(job, own.front()->prepared)->choose_pace([&](std::int64_t window) {
    job.result.window = window;
    double step = std::numeric_limits<double>::infinity();
    for (auto* seat : own) {
      seat->samples.clear();
      take_sample(*seat, pool);
      step = std::min(step, seat->samples.back().seconds);
    }
    return step;
  });
  job.result.window = pace.window;
  job.rounds = pace.rounds;
}

void Launcher::take_sample(Seat& seat, Pool& pool) {
  const auto& result = seat.job->result;
  const auto steps = whole_periods(static_cast<double>(result.window), seat.prepared);
  // The time-out is for one step. The rest of a window gets several times what it should need.
  const double step = !seat.samples.empty()       ? seat.samples.back().seconds
                      : !result.launches.empty()  ? result.launches.back().back()
                      : steps_covered(result) > 0 ? result.profile->seconds
                                                  : seat.prepared.first_step_seconds;
  const Seconds rest(4 * step * static_cast<double>(steps - 1));
  seat.samples.push_back(*seat.ask(pool, Op::sample, steps, rest).sample);
  // A throttled sample is kept and marked. Dropping them would leave a hot card with no result.
  if (gpu_) note_gpu(seat.job->result, gpu_->read());
  time_in_steps_ += Seconds(seat.samples.back().seconds * static_cast<double>(steps));
}

}  // namespace trainbench
