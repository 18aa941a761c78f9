// How a step is computed: in which precision and layout, and whether as one CUDA graph.
#pragma once

#include "runners/suite/graph.hpp"
#include "runners/suite/suite.hpp"

namespace trainbench {

struct Precision {
  at::ScalarType type = at::kFloat;  // Autocast computes in this.
  Tf32 tf32 = Tf32::off;

  bool operator==(const Precision&) const = default;
};

// Each name means the same in every suite. `fp32` is true float32, and `mixed` is float16.
const std::vector<Choice<Precision>::Option>& precisions();

// Skips the case if its device lacks this precision. On a CPU, `mixed` becomes bfloat16.
Precision available(Precision precision, const Case& c);

// A layer's results in this precision are within this share of the exact ones.
double tolerance_of(Precision precision);

const std::vector<Choice<at::MemoryFormat>::Option>& layouts();

// The axis `execution`. The scales that fill a GPU have both options if `graphs_by_default`.
Choice<bool> execution_axis(bool graphs_by_default);
Pattern eager_cases();
Pattern graph_cases();

// Returns the work as the case's `execution` asks for it.
DeviceStep executed(const Case& c, DeviceStep work);

// A check shortens the schedule and adds batches, so that both change within a few steps.
inline const Size schedule_steps{"schedule_steps", {15'625, 15'625, 15'625, 15'625}};
inline const Size distinct_batches{"distinct_batches", {1, 1, 1, 1}};

// Over 20 replays, the weights and the buffers move as they do in the eager twin of the case.
Check graph_matches_eager(const Pattern& smaller);

}  // namespace trainbench
