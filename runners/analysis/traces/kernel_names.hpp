// What a kernel's name says. A floor needs none of this, but a trace without shapes has no more.
#pragma once

#include <string>
#include <string_view>

#include "runners/model/protocol/device_work.hpp"

namespace trainbench::inline analysis {

// Drops the arguments and the template's plumbing, and keeps the part that tells kernels apart. So
// "void cutlass::Kernel2<cutlass_75_gemm_align1>(Params)" is "cutlass_75_gemm_align1".
std::string short_kernel_name(const std::string& name);

// Returns whether the name holds any of the parts, which are in lower case.
bool mentions(std::string_view name, std::initializer_list<std::string_view> parts);

bool is_collective(std::string_view kernel);
bool changes_layout(std::string_view kernel);
OperatorClass class_of_kernel(std::string_view kernel);

}  // namespace trainbench::inline analysis
