// The losses and weight norms of a launch, which tell whether another launch trained the same.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline schema {

// A tensor that an optimizer holds.
struct Weight {
  std::string name;
  std::int64_t size = 0;
  bool learns = false;        // It had a nonzero gradient in some step.
  std::vector<double> norms;  // There is one for each step in `weighed_after`.
};

struct TrainingTrace {
  // Losses start at step 1, with nullopt for NaN or infinity. The list is empty if none was seen.
  std::vector<std::optional<double>> losses;
  std::vector<std::int64_t> weighed_after;
  std::vector<Weight> weights;
  double rounding = 0;  // The relative error is that of the coarsest dtype in the computation.
  double weight_rounding = 0;  // The coarsest dtype among the weights has this relative error.
  std::string rng_digest;      // The random generator's state is hashed after step 2.
};

// Asks for a perturbed run: a launch whose weights are moved a little.
// analysis/gate/same_training.hpp says why.
struct Perturbation {
  double rounding = 0;  // The perturbation imitates this relative rounding error.
  std::int64_t seed = 0;
  std::int64_t steps = 0;  // Only this many steps are recorded, or all of them for 0.
};

// Returns a message if the loss turned NaN or infinite and stayed so, or else an empty string.
std::string divergence_of(const TrainingTrace& training);

}  // namespace trainbench::inline schema
