// What a launch learnt, in enough detail to tell whether another launch learnt the same.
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
  bool learns = false;        // it had a gradient other than zero in some step
  std::vector<double> norms;  // after each step of `weighed_after`
};

struct TrainingTrace {
  // From step 1, with nothing for NaN or infinity. Empty if no loss was seen.
  std::vector<std::optional<double>> losses;
  std::vector<std::int64_t> weighed_after;
  std::vector<Weight> weights;
  double rounding = 0;         // the relative error of its coarsest arithmetic
  double weight_rounding = 0;  // and of its coarsest weights
  std::string chance;          // a hash of the random generator's state after step 2
};

// Asks for a perturbed run: a launch whose weights are moved a little.
// analysis/gate/same_training.hpp says why.
struct Perturbation {
  double rounding = 0;  // that it is to stand for
  std::int64_t seed = 0;
};

// A sentence, if the loss turned NaN or infinite and stayed so.
std::string divergence_of(const TrainingTrace& training);

}  // namespace trainbench::inline schema
