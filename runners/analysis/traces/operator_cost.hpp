// Works out the least that an operator has to do, from the inputs that the profiler recorded.
//
// Each figure is a lower bound: every tensor crosses the memory bus only as often as the operator's
// definition needs, and a causal mask halves attention. The floor is the longer of the FLOPs at the
// tensor cores' peak and the bytes at the memory's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runners/model/protocol/device_work.hpp"

namespace trainbench::inline analysis {

// Returns nothing if the name alone does not tell.
std::optional<OperatorClass> class_of_operator(std::string_view name);

// Sets the shapes, type, layout, FLOPs and bytes of one call. The row must have its name and class.
// `inputs` is as Recording::inputs holds it, and whatever it lacks is left unknown.
void describe_call(DeviceOperator& row, const std::string& inputs);

// Returns nothing where the work is unknown.
std::optional<double> floor_of(const DeviceOperator& row, const Peaks& peaks);

}  // namespace trainbench::inline analysis
