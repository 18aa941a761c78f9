#include "runners/suite/suite.hpp"

#include <algorithm>
#include <ranges>

#include <ATen/ATen.h>

#include "runners/system/text/error.hpp"

namespace trainbench {
namespace {

std::vector<const Suite*>& registry() {
  static std::vector<const Suite*> suites;
  return suites;
}

const std::string& name_of(const Suite* suite) { return suite->definition().name; }

}  // namespace

Suite::Suite(SuiteDefinition definition) : definition_(std::move(definition)) {
  registry().insert(std::ranges::upper_bound(registry(), definition_.name, {}, name_of), this);
}

const std::vector<const Suite*>& Suite::all() { return registry(); }

SuiteSpec Suite::spec() const {
  const auto& d = definition_;
  SuiteSpec spec{.name = d.name,
                 .question = d.question,
                 .version = d.version,
                 .timed = d.timed,
                 .uses_data = d.data != nullptr,
                 .may_run_out_of_memory = d.may_run_out_of_memory};
  for (const auto& axis : d.axes) spec.axes.push_back(axis.spec);
  for (const auto& ratio : d.contrasts) spec.contrasts.push_back(ratio.spec);
  for (const auto* name : scale_names) {
    auto& scale = spec.scales[name];
    const auto& own = d.scales[name];
    scale.note = own.note;
    scale.time_gated = own.time_gated;
    scale.effort = name;
    scale.launches = own.launches;
    for (const auto& pattern : own.omit) scale.omit.push_back(pattern.values);
    for (const auto& size : d.sizes) scale.sizes[size.name] = std::to_string(size.values[name]);
    for (const auto& axis : d.axes) {
      if (!axis.values[name].empty()) scale.values[axis.spec.name] = axis.values[name];
    }
  }
  return spec;
}

Case::Case(CaseKey key, at::Device device, std::string data_folder)
    : key_(std::move(key)), device_(device), data_folder_(std::move(data_folder)) {
  const auto found = std::ranges::find(registry(), key_.suite, name_of);
  if (found == registry().end()) throw InputError("this worker has no suite '{}'", key_.suite);
  suite_ = *found;
  std::ignore = scale_of(suite_->spec(), key_.scale);
  for (const auto& axis : suite_->definition().axes) {
    if (key_.axes.contains(axis.spec.name)) continue;
    throw InputError("a case of {} needs a value for axis {}", key_.suite, axis.spec.name);
  }
}

std::int64_t Case::operator[](const Axis& axis) const {
  return std::stoll(key_.axes.at(axis.spec.name));
}

std::int64_t Case::operator[](const Size& size) const {
  const auto changed = key_.axes.find(size.name);
  return changed == key_.axes.end() ? size.values[key_.scale] : std::stoll(changed->second);
}

Case Case::with(const Pattern& pattern) const {
  auto twin = *this;
  twin.key_.axes = (pattern & Pattern{key_.axes}).values;
  return twin;
}

at::Tensor Case::randn(at::IntArrayRef shape) const { return at::randn(shape).to(device_); }

Workload Case::prepare() const {
  at::manual_seed(0);
  return suite_->definition().prepare(*this);
}

CheckOutcome close_to(const Tensors& actual, const Tensors& expected, double tolerance) {
  if (actual.size() != expected.size() || actual.empty()) {
    return {false,
            fmt::format("got {} tensors to compare with {}", actual.size(), expected.size())};
  }
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!actual[i].defined() || actual[i].sizes() != expected[i].sizes()) {
      return {false, fmt::format("tensor {} does not have the shape {}", i, expected[i].sizes())};
    }
    const auto wanted = expected[i].detach().cpu().to(at::kDouble);
    const auto distance = (actual[i].detach().cpu().to(at::kDouble) - wanted).norm().item<double>();
    const double error = distance == 0 ? 0 : distance / wanted.norm().item<double>();
    if (!(error <= tolerance)) {
      return {false,
              fmt::format("tensor {} of {} is off by {:.2g} of its norm; at most {:.2g} is allowed",
                          i, actual.size(), error, tolerance)};
    }
    worst = std::max(worst, error);
  }
  return {true, fmt::format("largest relative error {:.2g}", worst)};
}

Check same_result_across(const Pattern& first, const Pattern& second, double tolerance,
                         const Pattern& smaller) {
  const auto run = [=](const Case& c) {
    const auto actual = c.with(smaller).prepare().result();
    const auto expected = c.with(smaller & (c.is(first) ? second : first)).prepare().result();
    return close_to(actual, expected, tolerance);
  };
  return {
      fmt::format("same result for every {}", fmt::join(std::views::keys(first.values), " and ")),
      run};
}

}  // namespace trainbench
