#include "runners/analysis/traces/device_operators.hpp"

#include <algorithm>
#include <ranges>

#include "runners/analysis/traces/kernel_names.hpp"
#include "runners/analysis/traces/operator_cost.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t most_rows_with_shapes = 150;

struct Owner {
  const Range* range = nullptr;
  bool in_math_attention = false;
};

// These operators have the same arguments on every backend, and own all that happens inside them.
bool owns_its_callees(std::string_view name) {
  return name == "aten::convolution" || name == "aten::convolution_backward" ||
         (name.starts_with("aten::_scaled_dot_product") && !name.ends_with("_math"));
}

// Otherwise a call belongs to the innermost operator around it, whose inputs are the kernel's own.
std::vector<Owner> owners_of_calls(const Recording& recording, const Host& host) {
  struct Open {
    double end;
    Owner owner;
    bool is_final;
  };
  std::vector<bool> owns;
  std::ranges::transform(recording.names, std::back_inserter(owns), owns_its_callees);
  const auto math = std::ranges::find(recording.names, "aten::_scaled_dot_product_attention_math") -
                    recording.names.begin();
  std::unordered_map<std::uint32_t, std::vector<Open>> stacks;
  const auto stack_at = [&](const Event& event) -> auto& {
    auto& stack = stacks[event.place];
    while (!stack.empty() && stack.back().end <= event.start) stack.pop_back();
    return stack;
  };
  std::vector<Owner> owners;
  owners.reserve(recording.calls.size());
  auto range = recording.ranges.begin();
  for (const auto& call : recording.calls) {
    for (; range != recording.ranges.end() && range->start <= call.start; ++range) {
      if (!host.is_operator(*range)) continue;
      auto& stack = stack_at(*range);
      if (!stack.empty() && stack.back().is_final) continue;
      const bool in_math =
          range->name == math || (!stack.empty() && stack.back().owner.in_math_attention);
      stack.push_back({range->end, {&*range, in_math}, owns[range->name]});
    }
    const auto& stack = stack_at(call);
    owners.push_back(stack.empty() ? Owner{} : stack.back().owner);
  }
  return owners;
}

struct Tally {
  DeviceOperator row;
  std::uint32_t inputs = 0;
  std::map<std::uint32_t, double> kernel_seconds;
  const Range* last_call = nullptr;
};

void add_row(DeviceOperator& sum, const DeviceOperator& row) {
  for (const auto figure :
       {&DeviceOperator::calls, &DeviceOperator::seconds, &DeviceOperator::flops,
        &DeviceOperator::bytes, &DeviceOperator::layout_seconds, &DeviceOperator::fusable_seconds})
    sum.*figure += row.*figure;
  if (sum.floor_seconds) *sum.floor_seconds += row.floor_seconds.value_or(0);
}

// A job with ever new shapes has thousands of rows. The short ones lose their shapes, not their
// time.
void merge_short_rows(std::vector<DeviceOperator>& rows) {
  std::ranges::stable_sort(rows, std::greater(), &DeviceOperator::seconds);
  std::map<std::tuple<std::string, std::string, std::string, Layout, bool, bool>, DeviceOperator>
      merged;
  for (const auto& row : rows | std::views::drop(most_rows_with_shapes)) {
    const auto [sum, is_new] =
        merged.try_emplace({row.phase, row.name, row.type, row.layout, row.odd_width > 0,
                            row.floor_seconds.has_value()},
                           row);
    if (is_new) continue;
    add_row(sum->second, row);
    sum->second.shapes.clear();
  }
  rows.resize(std::min(rows.size(), most_rows_with_shapes));
  std::ranges::copy(std::views::values(merged), std::back_inserter(rows));
  std::ranges::stable_sort(rows, std::greater(), &DeviceOperator::seconds);
}

class Tallies {
 public:
  Tallies(const Recording& recording, const Host& host, const Device& device)
      : recording_(recording), host_(host), owners_(owners_of_calls(recording, host)) {
    for (const auto* work : device.launched) {
      if (work->activity == Activity::kernel || work->activity == Activity::other_memory)
        add(*work, device.call_for(*work));
    }
    end_run();
  }

  std::vector<DeviceOperator> rows(const std::optional<Peaks>& peaks) && {
    const double steps = std::max(1.0, static_cast<double>(host_.steps().size()));
    std::vector<DeviceOperator> rows;
    for (auto& [row, inputs, kernel_seconds, last_call] : std::views::values(tallies_)) {
      const auto main = std::ranges::max_element(kernel_seconds, {}, [&](const auto& one) {
        return std::pair(!kernel(one.first).changes_layout, one.second);
      });
      row.kernel = kernel(main->first).name;
      describe_call(row, recording_.inputs[inputs]);
      row.calls /= steps;
      row.flops *= row.calls;
      row.bytes *= row.calls;
      for (auto* time : {&row.seconds, &row.layout_seconds, &row.fusable_seconds})
        *time /= 1e6 * steps;
      if (peaks) row.floor_seconds = floor_of(row, *peaks);
      rows.push_back(std::move(row));
    }
    merge_short_rows(rows);
    return rows;
  }

 private:
  struct KernelFacts {
    std::string name;
    OperatorClass kind;
    bool changes_layout;
  };

  const KernelFacts& kernel(std::uint32_t name) {
    const auto [entry, is_new] = kernels_.try_emplace(name);
    if (is_new) {
      const auto brief = short_kernel_name(recording_.names[name]);
      entry->second = {brief, class_of_kernel(brief), changes_layout(brief)};
    }
    return entry->second;
  }

  // A kernel with no operator, as in a CUDA graph, stands for itself.
  void add(const DeviceEvent& work, const Event* call) {
    const auto [range, in_math] =
        call == nullptr ? Owner{} : owners_[call - recording_.calls.data()];
    const auto phase = call == nullptr ? "other" : host_.phase_at(call->start);
    const auto& facts = kernel(work.name);
    const auto name = range == nullptr ? work.name : range->name;
    const auto [known, is_new_name] = classes_.try_emplace(name);
    if (is_new_name) known->second = class_of_operator(recording_.names[name]);
    // An operator that is not PyTorch's own may launch kernels of any kind, or a whole graph.
    const bool is_one_thing =
        range != nullptr && (known->second || recording_.names[name].starts_with("aten::"));
    const auto inputs = is_one_thing ? range->inputs : 0;
    auto& tally = tallies_[{phase, is_one_thing ? name : work.name, inputs, in_math}];
    auto& row = tally.row;
    if (row.name.empty()) {
      row = {.phase = std::string(phase),
             .name = is_one_thing ? recording_.names[name] : facts.name,
             .in_math_attention = in_math};
      tally.inputs = inputs;
    }
    if (row.kind == OperatorClass::other) row.kind = known->second.value_or(facts.kind);
    const bool is_new_call = !is_one_thing || std::exchange(tally.last_call, range) != range;
    const double length = work.end - work.start;
    row.calls += is_new_call ? 1 : 0;
    row.seconds += length;
    tally.kernel_seconds[work.name] += length;
    const bool is_layered = row.kind == OperatorClass::convolution || range == nullptr;
    if (is_layered &&
        (facts.changes_layout || (range != nullptr && mentions(facts.name, {"direct_copy"}))))
      row.layout_seconds += length;
    if (row.kind == OperatorClass::elementwise || row.kind == OperatorClass::normalisation) {
      if (is_new_call || run_.empty()) run_.emplace_back(&row, 0);
      run_.back().second += length;
    } else if (work.activity == Activity::kernel) {
      end_run();
    }
  }

  // A compiler makes one kernel of a run of operators that only move memory. That kernel takes at
  // least as long as the longest of them, so the others' time is what fusing could save.
  void end_run() {
    const auto longest = std::ranges::max_element(run_, {}, [](auto& one) { return one.second; });
    for (auto one = run_.begin(); one != run_.end(); ++one)
      one->first->fusable_seconds += one == longest ? 0 : one->second;
    run_.clear();
  }

  const Recording& recording_;
  const Host& host_;
  std::vector<Owner> owners_;  // They are in the order of the recording's calls.
  std::unordered_map<std::uint32_t, KernelFacts> kernels_;
  std::unordered_map<std::uint32_t, std::optional<OperatorClass>> classes_;
  std::map<std::tuple<std::string_view, std::uint32_t, std::uint32_t, bool>, Tally> tallies_;
  std::vector<std::pair<DeviceOperator*, double>> run_;
};

}  // namespace

std::vector<DeviceOperator> device_operators(const Recording& recording, const Host& host,
                                             const Device& device,
                                             const std::optional<Peaks>& peaks) {
  return Tallies(recording, host, device).rows(peaks);
}

}  // namespace trainbench::inline analysis
