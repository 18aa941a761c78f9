#include "runners/engine/schedule/spare.hpp"

#include <algorithm>

namespace trainbench::inline engine {
namespace {

std::vector<std::weak_ptr<Spare>> every_spare;

std::vector<std::shared_ptr<Spare>> remaining_spares() {
  std::vector<std::shared_ptr<Spare>> remaining;
  for (const auto& entry : every_spare) {
    if (auto spare = entry.lock()) remaining.push_back(std::move(spare));
  }
  return remaining;
}

}  // namespace

std::shared_ptr<Spare> Spare::keep(std::unique_ptr<Worker> worker, Clock::time_point until,
                                   bool fits_beside) {
  auto spare = std::make_shared<Spare>();
  spare->worker_ = std::move(worker);
  spare->until_ = until;
  spare->fits_beside_ = fits_beside;
  every_spare.push_back(spare);
  return spare;
}

bool Spare::any() {
  return std::ranges::any_of(remaining_spares(), [](auto& spare) { return !!spare->worker_; });
}

void Spare::make_room() {
  for (const auto& spare : remaining_spares()) {
    if (!spare->fits_beside_ || !spare->is_ready()) spare->worker_.reset();
  }
}

void Spare::dismiss_all(const std::set<const Spare*>& except) {
  for (const auto& spare : remaining_spares()) {
    if (!except.contains(spare.get())) spare->worker_.reset();
  }
}

std::unique_ptr<Worker> Spare::take() {
  if (!is_ready()) worker_.reset();
  return std::move(worker_);
}

}  // namespace trainbench::inline engine
