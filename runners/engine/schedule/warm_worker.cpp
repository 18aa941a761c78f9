#include "runners/engine/schedule/warm_worker.hpp"

#include <algorithm>

namespace trainbench::inline engine {
namespace {

std::vector<std::weak_ptr<WarmWorker>> every_spare;

std::vector<std::shared_ptr<WarmWorker>> remaining_spares() {
  std::vector<std::shared_ptr<WarmWorker>> remaining;
  for (const auto& entry : every_spare) {
    if (auto warm_worker = entry.lock()) remaining.push_back(std::move(warm_worker));
  }
  return remaining;
}

}  // namespace

std::shared_ptr<WarmWorker> WarmWorker::keep(std::unique_ptr<Worker> worker,
                                             Clock::time_point until, bool fits_beside) {
  auto warm_worker = std::make_shared<WarmWorker>();
  warm_worker->worker_ = std::move(worker);
  warm_worker->until_ = until;
  warm_worker->fits_beside_ = fits_beside;
  every_spare.push_back(warm_worker);
  return warm_worker;
}

bool WarmWorker::any() {
  return std::ranges::any_of(remaining_spares(),
                             [](auto& warm_worker) { return !!warm_worker->worker_; });
}

void WarmWorker::make_room() {
  for (const auto& warm_worker : remaining_spares()) {
    if (!warm_worker->fits_beside_ || !warm_worker->is_ready()) warm_worker->worker_.reset();
  }
}

void WarmWorker::dismiss_all(const std::set<const WarmWorker*>& except) {
  for (const auto& warm_worker : remaining_spares()) {
    if (!except.contains(warm_worker.get())) warm_worker->worker_.reset();
  }
}

std::unique_ptr<Worker> WarmWorker::take() {
  if (!is_ready()) worker_.reset();
  return std::move(worker_);
}

}  // namespace trainbench::inline engine
