#include "runners/analysis/diagnose/shares.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace trainbench::inline analysis {
namespace {

// A longer gap between two calls is the script's own Python, which its sampled lines account for.
constexpr double most_between_calls = 30e-6;

}  // namespace

double phase_share(const Profile& profile, std::string_view phase) {
  const auto found = std::ranges::find(profile.phases, phase, &PhaseTime::name);
  return found == profile.phases.end() || profile.seconds <= 0 ? 0
                                                               : found->seconds / profile.seconds;
}

std::string phase_location(const Profile& profile, std::string_view phase) {
  const auto found = std::ranges::find(profile.phases, phase, &PhaseTime::name);
  return found == profile.phases.end() ? "" : found->location;
}

double operator_share(const Profile& profile, const OperatorWeight& weight) {
  double share = 0;
  for (const auto& phase : profile.phases) {
    Operator all;
    Operator some;
    for (const auto& row : profile.operators) {
      if (row.phase != phase.name) continue;
      const double part = weight(row);
      all.calls += row.calls;
      all.seconds += row.seconds;
      some.calls += part * row.calls;
      some.seconds += part * row.seconds;
    }
    if (some.calls == 0 || profile.seconds <= 0) continue;
    double between = std::max(0.0, phase.seconds - all.seconds);
    if (profile.undisturbed) between = std::min(between, most_between_calls * all.calls);
    share += (some.seconds + between * some.calls / all.calls) / profile.seconds;
  }
  return std::min(share, 1.0);
}

OperatorWeight wasted(double Waste::* reason) {
  return [reason](const Operator& row) { return row.waste.value_or(Waste{}).*reason; };
}

Operator heaviest(const Profile& profile, const OperatorWeight& weight) {
  return *std::ranges::max_element(profile.operators, {},
                                   [&](const Operator& row) { return weight(row) * row.seconds; });
}

// Uses the lower end of Wilson's score interval, one-sided at about 99.5%.
double share_lower_bound(const Profile& profile, double share) {
  constexpr double z = 2.5;
  if (!profile.undisturbed || profile.undisturbed->samples == 0) return share;
  const double widening = z * z / static_cast<double>(profile.undisturbed->samples);
  share = std::clamp(share, 0.0, 1.0);
  const double margin = std::sqrt(widening * (share * (1 - share) + widening / 4));
  return (share + widening / 2 - margin) / (1 + widening);
}

double model_share(const Profile& profile) {
  return phase_share(profile, "forward") + phase_share(profile, "backward");
}

bool is_usual_arithmetic(const Operator& row) {
  constexpr std::array usual{"_norm",     "softmax", "elu",     "silu",      "sigmoid", "tanh",
                             "threshold", "pool",    "dropout", "bernoulli", "_loss",   "entropy"};
  return row.flops > 0 || std::ranges::any_of(usual, [&](const char* part) {
           return row.name.find(part) != std::string::npos;
         });
}

}  // namespace trainbench::inline analysis
