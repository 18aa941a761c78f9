#include "runners/engine/bisect/posterior.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runners/analysis/stats/estimate.hpp"

namespace trainbench::inline engine {
namespace {

constexpr double chance_of_a_part = 0.25;  // A slow commit may show only part of the slowdown.
constexpr double chance_of_a_wild_probe = 0.03;
// A probe whose outcome is less uncertain than this is skipped.
constexpr double doubt_left = 0.04;
constexpr double certain = 30;  // These log odds stand for certainty.

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

Posterior::Posterior(const Ancestry& ancestry, Nodes candidates, const Slowdown& slowdown)
    : ancestry_(ancestry),
      candidates_(std::move(candidates)),
      slowdown_(slowdown),
      log_priors_(ancestry.size()) {}

void Posterior::downweight(const Nodes& cleared) {
  for (const auto node : members(cleared)) log_priors_[node] += std::log(0.01);
}

// Timing noise has heavier tails than a normal distribution, so the error is modelled as logistic.
double Posterior::log_odds_of_slow(const std::vector<double>& log_ratios) const {
  const auto [whole, smallest, noise] = slowdown_;
  const double level = std::clamp(median(log_ratios), 0.0, whole);
  if (noise == 0) return level > smallest ? certain : -certain;
  const auto probes = static_cast<double>(log_ratios.size());
  const double scale = noise / std::sqrt(probes) * std::numbers::sqrt3 / std::numbers::pi;
  const auto below = [&](double value) { return logistic((value - level) / scale); };
  const auto density = [&](double value) { return below(value) * (1 - below(value)) / scale; };
  const double least = std::min(smallest, 0.9 * whole);
  const double of_a_part = (below(whole) - below(least)) / (whole - least);
  const double wild = std::pow(chance_of_a_wild_probe, (probes + 1) / 2) / whole + 1e-300;
  return std::log(((1 - chance_of_a_part) * density(whole) + chance_of_a_part * of_a_part + wild) /
                  (density(0) + wild));
}

std::map<Node, double> Posterior::chances_of_slow(const Nodes& broken) const {
  auto weights = log_priors_;
  for (const auto& [probed, log_ratios] : seen_) {
    const double odds = log_odds_of_slow(log_ratios);
    for (const auto node : members(ancestry_.ancestors_of(probed))) weights[node] += odds;
  }
  const auto all = members(candidates_);
  const double most =
      weights[*std::ranges::max_element(all, {}, [&](Node n) { return weights[n]; })];
  double sum = 0;
  for (const auto node : all) sum += weights[node] = std::exp(weights[node] - most);

  std::map<Node, double> chances;
  for (const auto probe : members(candidates_ - broken)) {
    auto& chance = chances[probe];
    for (const auto node : members(ancestry_.ancestors_of(probe) & candidates_))
      chance += weights[node] / sum;
  }
  return chances;
}

std::optional<Node> Posterior::next_probe(const Nodes& broken) const {
  std::optional<Node> best;
  double evenest = doubt_left;
  for (const auto& [probe, chance] : chances_of_slow(broken)) {
    if (std::min(chance, 1 - chance) <= evenest) continue;
    evenest = std::min(chance, 1 - chance);
    best = probe;
  }
  return best;
}

Node Posterior::likeliest(const Nodes& broken) const {
  for (const auto& [node, chance] : chances_of_slow(broken)) {
    if (chance > 0.5) return node;
  }
  return ancestry_.bad();
}

}  // namespace trainbench::inline engine
