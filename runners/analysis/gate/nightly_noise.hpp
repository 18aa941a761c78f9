// Learns each case's noise from its own earlier nights, as rustc-perf does.
//
// The drift is the fence Q3 + 3 IQR over the sizes of the relative changes between neighbouring
// nights. A real step is one outlier among those, and does not move a quartile.
//
// A creep is many small steps, and would widen that fence. But noise goes both ways and a creep
// only one, so no rise counts for more than the larger falls do. The history gives only the noise,
// and never the level: a creep keeps adding up against the fixed baseline.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

// Each is empty while there are too few nights to tell.
struct LearntNoise {
  std::optional<double> drift;
  std::optional<double> launch_deviation;  // Only nights whose sides took turns show this.
};

// Noise belongs to a machine, a case id and that case's conditions.
using NoiseKey = std::tuple<std::string, std::string, Settings>;
using NoiseByCase = std::map<NoiseKey, LearntNoise>;

class Nights {
 public:
  // Records may come in any order. One with no date is ignored.
  void add(const Record& record);
  [[nodiscard]] NoiseByCase noise() const;

 private:
  struct Night {
    std::chrono::sys_seconds date;
    double log_seconds = 0;
    // Later pairs are launched because of what the first showed, so only the first is unbiased.
    std::optional<double> first_log_ratio;
    double turn_error = 0;
  };
  // Runs of one day are too close to show a night's drift, so only the last of them is kept.
  std::map<NoiseKey, std::map<std::chrono::sys_days, Night>> nights_;
};

}  // namespace trainbench::inline analysis
