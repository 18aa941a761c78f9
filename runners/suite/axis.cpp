#include "runners/suite/axis.hpp"

#include <algorithm>

#include "runners/system/text/error.hpp"

namespace trainbench {
namespace {

std::vector<std::string> spelled(const std::vector<int>& numbers) {
  std::vector<std::string> words(numbers.size());
  std::ranges::transform(numbers, words.begin(), [](int number) { return std::to_string(number); });
  return words;
}

}  // namespace

Pattern operator&(Pattern left, const Pattern& right) {
  left.values.insert(right.values.begin(), right.values.end());
  return left;
}

Ratio operator/(const Pattern& subject, const Pattern& reference) {
  return {{.subject = subject.values, .reference = reference.values}};
}

Ratio Ratio::reported(std::string text, std::optional<double> ratio, const Pattern& where) const {
  auto with = *this;
  with.spec.reported = {.ratio = ratio, .text = std::move(text)};
  with.spec.reported_for = where.values;
  return with;
}

Axis::Axis(std::string name, const PerScale<std::vector<int>>& numbers)
    : AxisDefinition{.spec = {.name = std::move(name)},
                     .values = {spelled(numbers.smoke), spelled(numbers.quick),
                                spelled(numbers.nightly), spelled(numbers.full)}} {}

Pattern Axis::operator[](int number) const { return {{{spec.name, std::to_string(number)}}}; }

Ratio Axis::sweep() const { return {{.sweep = spec.name}}; }

Pattern Choices::operator[](const std::string& option) const {
  return {{{spec.name, spec.choices[index_of(option)]}}};
}

std::size_t Choices::index_of(const std::string& option) const {
  const auto found = std::ranges::find(spec.choices, option);
  if (found == spec.choices.end()) {
    throw InputError("axis {} has no value '{}'; choose from {}", spec.name, option,
                     fmt::join(spec.choices, ", "));
  }
  return found - spec.choices.begin();
}

}  // namespace trainbench
