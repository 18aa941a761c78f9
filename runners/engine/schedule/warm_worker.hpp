// A warm worker is the launch that probed a side, kept for timing because a start costs seconds on
// a GPU.
//
// Sides are opened one by one, by code that knows nothing of the others. So the spares keep a list
// of themselves, and any launch that needs their room can end them.
#pragma once

#include <memory>
#include <set>

#include "runners/engine/schedule/worker.hpp"

namespace trainbench::inline engine {

class WarmWorker {
 public:
  // A warm worker is too old to use after `until`. Unless it `fits_beside` another launch, it ends
  // before another side starts.
  static std::shared_ptr<WarmWorker> keep(std::unique_ptr<Worker> worker, Clock::time_point until,
                                          bool fits_beside);

  static bool any();
  static void make_room();
  static void dismiss_all(const std::set<const WarmWorker*>& except = {});

  [[nodiscard]] bool is_ready() const { return worker_ && Clock::now() <= until_; }
  // Returns null if the launch is gone or too old.
  std::unique_ptr<Worker> take();

 private:
  std::unique_ptr<Worker> worker_;
  Clock::time_point until_;
  bool fits_beside_ = true;
};

}  // namespace trainbench::inline engine
