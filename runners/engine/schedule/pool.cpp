#include "runners/engine/schedule/pool.hpp"

#include "runners/system/machine/host.hpp"

namespace trainbench::inline engine {

void Pool::open(const std::set<Key>& keys, std::size_t seed, bool exclusive) {
  seed_ = seed;
  std::set<const WarmWorker*> useful;
  for (const auto& key : keys) {
    if (seed == 0) useful.insert(key.first->warm_worker.get());
    if (seed_of(key) != seed) close(key);
  }
  WarmWorker::dismiss_all(useful);
  if (exclusive || size() + keys.size() > most_workers || is_short_of_memory())
    std::erase_if(workers_, [&](const auto& entry) { return !keys.contains(entry.first); });
  for (const auto& key : keys) {
    if (!key.first->program.traits.sets_up_at_start) (*this)[key];
  }
}

std::optional<std::size_t> Pool::seed_of(const Key& key) const {
  const auto found = workers_.find(key);
  if (found == workers_.end() || found->second.worker->has_ended()) return std::nullopt;
  return found->second.seed;
}

Worker& Pool::operator[](const Key& key) {
  if (!workers_.contains(key)) workers_.emplace(key, Launch{start(*key.first), seed_});
  auto& worker = *workers_.at(key).worker;
  worker.set_deadline(deadline_);
  return worker;
}

std::unique_ptr<Worker> Pool::start(Side& side) const {
  check_unchanged(side);
  if (auto warm_worker = side.warm_worker ? side.warm_worker->take() : nullptr) {
    warm_worker->report_to(side.loaded);
    return warm_worker;
  }
  auto program = side.program;
  program.command.env[seed_variable] = std::to_string(seed_);
  return std::make_unique<Worker>(std::move(program), side.loaded);
}

// The workers may have half of the memory that there would be without them.
bool Pool::is_short_of_memory() const {
  std::uint64_t resident = 0;
  for (const auto& [key, launch] : workers_) resident += launch.worker->resident_bytes();
  return resident > 0 && resident > available_memory_bytes();
}

}  // namespace trainbench::inline engine
