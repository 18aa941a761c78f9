#include "runners/analysis/gate/nightly_noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runners/analysis/gate/equal_data.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t fewest_nights = 10;
constexpr std::size_t most_nights = 30;
// Neighbouring nights do not show how far a machine wanders over months.
constexpr double least_learnt_drift = 0.02;
constexpr double upper_quartile_of_sizes = 1.15;  // This holds for a standard normal variable.

struct Quartiles {
  double lower = 0;
  double upper = 0;
};

// Returns the quartiles of the sizes of the changes between neighbours.
Quartiles quartiles_of_changes(const std::vector<double>& logs) {
  std::vector<double> changes;
  for (std::size_t i = 1; i < logs.size(); ++i) changes.push_back(logs[i] - logs[i - 1]);
  std::ranges::sort(changes);
  // The very largest falls may be real gains, or the ends of spikes.
  const double large_fall = std::max(0.0, -changes[changes.size() / 12]);
  for (double& change : changes) change = std::abs(std::min(change, large_fall));
  std::ranges::sort(changes);
  const auto at = [&](double share) {
    const double place = share * static_cast<double>(changes.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(changes[below], changes[below + 1], place - std::floor(place));
  };
  return {.lower = at(0.25), .upper = at(0.75)};
}

}  // namespace

void Nights::add(const Record& record) {
  const auto date = parse_date(record.date);
  if (!date) return;
  for (const auto& result : record.cases) {
    if (result.status != Status::ok || result.seconds.value_or(0) <= 0) continue;
    Night night{.date = *date, .log_seconds = std::log(*result.seconds)};
    if (result.base && result.base->status == Status::ok && !result.ran_sequentially) {
      if (const auto pairs = paired_times(result, *result.base); pairs.size() > 0) {
        night.first_log_ratio = pairs.log_ratios.front();
        night.turn_error =
            turn_errors(pairs, usual_noise(device_type(record.environment), true)).front();
      }
    }
    auto& days = nights_[{record.environment.machine, result.id, result.conditions}];
    auto& kept = days.try_emplace(floor<std::chrono::days>(*date), night).first->second;
    if (kept.date < night.date) kept = night;
    if (days.size() > most_nights) days.erase(days.begin());
  }
}

NoiseByCase Nights::noise() const {
  NoiseByCase all;
  for (const auto& [key, days] : nights_) {
    if (days.size() < fewest_nights) continue;
    std::vector<double> times;
    std::vector<double> ratios;
    std::vector<double> errors;
    for (const auto& [day, night] : days) {
      times.push_back(night.log_seconds);
      if (!night.first_log_ratio) continue;
      ratios.push_back(*night.first_log_ratio);
      errors.push_back(night.turn_error);
    }
    const auto [lower, upper] = quartiles_of_changes(times);
    all[key].drift = std::max(least_learnt_drift, std::expm1(upper + 3 * (upper - lower)));
    if (ratios.size() < fewest_nights) continue;
    // A change holds the noise of two nights, and the turns explain a part of each night's.
    const double of_a_pair =
        quartiles_of_changes(ratios).upper / upper_quartile_of_sizes / std::numbers::sqrt2;
    all[key].launch_deviation =
        std::sqrt(std::max(0.0, std::pow(of_a_pair, 2) - std::pow(median(errors), 2)));
  }
  return all;
}

}  // namespace trainbench::inline analysis
