#include "runners/analysis/traces/kernel_names.hpp"

#include <algorithm>
#include <regex>

#include <boost/algorithm/string.hpp>
#include <boost/core/demangle.hpp>

namespace trainbench::inline analysis {
namespace {

// Returns the first name among a template's arguments that is no namespace, type or adapter.
std::string telling_argument(const std::string& arguments) {
  static const std::regex word(R"([A-Za-z_]\w{3,}(::)?)");
  static const std::regex plumbing(
      "gpu_kernel.*|enable_sm.*|(A|B)?(Unary|Binary)\\w*Functor|ReduceOp|func_wrapper_t|float|"
      "double|bool|long|char|unsigned|signed|const|true|false|void|array|Array|Half|BFloat16|"
      "\\w*TensorListMetadata|TensorListScalarListMetadata|TensorIterator\\w*|operator|lambda");
  for (std::sregex_iterator at(arguments.begin(), arguments.end(), word), end; at != end; ++at) {
    if (!(*at)[1].matched && !std::regex_match(at->str(), plumbing)) return at->str();
  }
  return {};
}

}  // namespace

std::string short_kernel_name(const std::string& name) {
  auto text = name.starts_with("_Z") ? boost::core::demangle(name.c_str()) : name;
  if (text.starts_with("Mem")) return text;  // A copy's direction is in its brackets.
  for (const auto* noise : {"void ", "(anonymous namespace)::", "at::native::"})
    boost::erase_all(text, noise);
  const auto opening = std::min(text.find_first_of("<(", 1), text.size());
  auto base = text.substr(0, opening);
  const bool only_wraps =
      base.ends_with("::Kernel") || base.ends_with("::Kernel2") || base.ends_with("device_kernel");
  if (!only_wraps && !mentions(base, {"elementwise_kernel", "reduce_kernel", "multi_tensor"}))
    return base;
  const auto argument = telling_argument(text.substr(opening, 400));
  return argument.empty() ? base : only_wraps ? argument : base + '<' + argument + '>';
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> parts) {
  const auto lower = boost::to_lower_copy(std::string(name));
  return std::ranges::any_of(parts, [&](auto part) { return lower.find(part) != lower.npos; });
}

bool is_collective(std::string_view kernel) {
  return mentions(kernel.substr(0, kernel.find('<')),
                  {"nccl", "rccl", "msccl", "nvshmem", "deep_ep", "internode", "intranode",
                   "multimem", "cross_device_reduce", "all_reduce", "allreduce", "all_gather",
                   "allgather", "reduce_scatter", "all_to_all", "alltoall"});
}

bool changes_layout(std::string_view kernel) {
  return mentions(kernel, {"nchwtonhwc", "nhwctonchw", "transpose", "tensortransform"});
}

OperatorClass class_of_kernel(std::string_view kernel) {
  using enum OperatorClass;
  if (kernel.starts_with("triton_")) return compiled;
  if (mentions(kernel, {"multi_tensor"})) return multi_tensor;
  if (mentions(kernel, {"flash", "fmha", "attn", "attention"})) return attention;
  if (mentions(kernel, {"fprop", "dgrad", "wgrad", "scudnn", "convol", "winograd", "conv_"}))
    return convolution;
  if (mentions(kernel, {"gemm", "nvjet", "cijk_"})) return matmul;
  if (mentions(kernel, {"index", "scatter", "gather"})) return other;
  if (mentions(kernel, {"elementwise_kernel", "catarray", "softmax", "memcpy dtod"}) ||
      kernel.starts_with("reduce_kernel"))
    return elementwise;
  return other;
}

}  // namespace trainbench::inline analysis
