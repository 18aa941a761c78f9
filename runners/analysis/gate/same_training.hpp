// Decides whether two versions of a script train the same.
//
// Training amplifies rounding, at a rate that depends on the model, so no fixed tolerance can tell
// a fused optimizer from a new learning rate. The rate is therefore measured. A perturbed run is
// one more launch of a side, whose weights are perturbed after every step by a little more than
// rounding would. The sides differ only where they are much further apart than a side and its
// perturbed run.
#pragma once

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

TrainingVerdict compare_training(const Measurement& head, const Measurement& before);

// Returns the relative size of the perturbation for one more perturbed run, or nothing if the
// answer needs none.
std::optional<double> perturbation_needed(const Measurement& head, const Measurement& before);

// Returns whether the first steps agree and so do all the losses. On a GPU, two launches of one
// script often do no better, because some kernels add in whatever order their threads finish.
bool only_weights_drift(const Measurement& head, const Measurement& before);

}  // namespace trainbench::inline analysis
